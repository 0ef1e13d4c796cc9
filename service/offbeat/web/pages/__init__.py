"""The built-in pages. The server renders all of each; a script adds charts, the reader's zone, and refreshing."""

from fastapi import APIRouter

from offbeat.web.pages import assets, incidents, series, silences

router = APIRouter(include_in_schema=False)
for _routes in (incidents, series, silences, assets):
    router.include_router(_routes.router)
