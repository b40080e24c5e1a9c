"""What dbmine raises and warns."""


class DbmineError(ValueError):
    """A fault in a call or its data. The engine puts the function's name in front of the message."""


class SkippedGroupsWarning(UserWarning):
    """Groups failed and were left out, as `on_group_error := 'skip'` allows."""
