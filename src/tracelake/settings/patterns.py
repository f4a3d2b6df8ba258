from tracelake.settings.section import Section


class PatternSettings(Section):
    """How observations become patterns."""
