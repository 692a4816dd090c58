from profgen.model.sample import SampleProfile

def read_text(data: bytes) -> SampleProfile:
    """A draft with distinct nodes."""
