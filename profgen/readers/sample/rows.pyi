from profgen.model.sample import SampleProfile

class ProfileRows:
    def draft(self, names: list[str], **traits: object) -> SampleProfile:
        """All that was read, with distinct nodes. Nothing can be added afterwards."""
