"""The routes for incidents and silences."""

from fastapi import APIRouter

router = APIRouter()
