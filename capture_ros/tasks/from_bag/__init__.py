"""Writing a task file from what a bag's topics show."""

from capture_ros.tasks.from_bag.draft import Draft, draft_task
from capture_ros.tasks.from_bag.writing import task_text

__all__ = ["Draft", "draft_task", "task_text"]
