import sys

from .isolation import isolate

isolate()  # before Airflow is imported, so that its start-up is covered too

from .server import serve  # noqa: E402

del sys.path[0]  # the tests' own modules must not stand in for one that a DAG lacks
serve()
