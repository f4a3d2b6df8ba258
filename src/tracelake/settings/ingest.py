from tracelake.settings.section import Section


class IngestSettings(Section):
    """How records become spans."""
