"""The investigation pages."""

from tracelake.web.pages.site import add_pages

__all__ = ["add_pages"]
