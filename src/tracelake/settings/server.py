from tracelake.settings.section import Section


class ServerSettings(Section):
    """Who may read what through `tracelake serve`."""
