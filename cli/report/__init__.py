"""Results as HTML: one page that needs no network and no script, and the parts of it that a notebook shows."""

from .pages import fragment, page

__all__ = ["fragment", "page"]
