"""Show the comment at the end of a field's line as its docstring in the API reference."""

from typing import Any

import griffe


class FieldComments(griffe.Extension):
    def on_attribute_instance(self, *, attr: griffe.Attribute, **_: Any) -> None:
        comment = attr.source.partition("  # ")[2]
        if attr.parent.is_class and comment and not attr.docstring and not comment.startswith("type:"):
            attr.docstring = griffe.Docstring(comment, parent=attr)
