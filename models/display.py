"""The hook through which a notebook displays a result. It is the one import that runs against the layers."""


class Displayed:
    """Jupyter shows an instance as diagrams and tables. Nothing of `cli` loads until then."""

    def _repr_html_(self) -> str:
        from ..cli.notebook import to_html

        return to_html(self)
