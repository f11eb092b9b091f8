from livedialog.formats.tiers import FormatError, check_time, parse_seconds

__all__ = ["FormatError", "check_time", "parse_seconds"]
