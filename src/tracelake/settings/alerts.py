from tracelake.settings.section import Section


class AlertSettings(Section):
    """What happens when a rate spikes."""
