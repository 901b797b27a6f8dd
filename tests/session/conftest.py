import os

import pytest


@pytest.fixture
def postgres_url():
    """The URL of an empty schema, on the server that .ci/databases starts."""
    psycopg = pytest.importorskip("psycopg")
    if not (url := os.environ.get("TEST_POSTGRES_OWNER")):
        pytest.skip("run this under .ci/databases")
    from toolhand.session.stores.postgres import shared_store

    schema = f"s{os.urandom(6).hex()}"
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE SCHEMA {schema}")
    yield f"{url}?application_name={schema}&options=-csearch_path%3D{schema}"
    shared_store.cache_clear()
