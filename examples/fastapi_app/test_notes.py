from fastapi.testclient import TestClient
from notes.api import api
from notes.jobs import IndexNote


def test_a_refused_note_leaves_no_job(harness):
    with TestClient(api, headers={"X-Tenant": "acme"}) as client:
        assert client.post("/notes", json={"text": " "}).status_code == 400
        added = client.post("/notes", json={"text": "hello"}).json()
    assert harness.enqueued(IndexNote) == [added["id"]]
