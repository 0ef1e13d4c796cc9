"""Settings: flags, then the environment, then offbeat.toml."""

from offbeat.settings.loading import Settings, is_loopback, load_settings
from offbeat.settings.policy import Policy

__all__ = ["Policy", "Settings", "is_loopback", "load_settings"]
