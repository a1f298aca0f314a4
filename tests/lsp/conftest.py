import pytest_asyncio
from support.editor import Editor, started


@pytest_asyncio.fixture(scope="package", loop_scope="session")
async def client():
    async with started() as each:
        yield each


@pytest_asyncio.fixture(loop_scope="session")
async def editor(client, tmp_path):
    each = Editor(client, tmp_path)
    yield each
    for name in list(each.texts):
        each.close(name)
    assert not client.log_messages and not client.messages
