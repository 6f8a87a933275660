"""`POST /notes` commits a note together with the job that indexes it."""

from typing import Annotated

from fastapi import Body, Depends, FastAPI, Header, HTTPException
from sqlalchemy.ext.asyncio import AsyncConnection

from handloom.fastapi import Inject, setup
from notes.database import notes
from notes.generated.schedulers import IndexNoteScheduler
from notes.jobs import Tenant
from notes.main import app


async def identify(x_tenant: Annotated[str, Header()], tenant: Inject[Tenant]) -> None:
    tenant.id = x_tenant  # A real application would take this from the caller's credentials.


api = FastAPI(dependencies=[Depends(identify)])
setup(api, app)


@api.post("/notes", status_code=201)
async def add_note(
    text: Annotated[str, Body(embed=True)],
    database: Inject[AsyncConnection],
    index_note: Inject[IndexNoteScheduler],
) -> dict[str, int | str]:
    added = await database.execute(notes.insert().values(text=text).returning(notes.c.id))
    note_id = added.scalar_one()
    job = await index_note.enqueue(note_id)
    if not text.strip():  # Checked late, to show that the note and its job roll back together.
        raise HTTPException(400, "the text is empty")
    return {"id": note_id, "job": job.id}
