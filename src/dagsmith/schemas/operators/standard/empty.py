from dagsmith.schemas.task import Task


class EmptyOperator(Task):
    """Does nothing. It marks a start or an end, or joins branches."""
