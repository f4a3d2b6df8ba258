"""How often each pattern happens, whether that is changing, and what differs between two versions."""

from tracelake.query.trends.comparison import Comparison, compare
from tracelake.query.trends.detail import PatternDetail, UnknownPattern, find_pattern, show_pattern
from tracelake.query.trends.listing import PatternList, list_patterns

__all__ = [
    "Comparison",
    "PatternDetail",
    "PatternList",
    "UnknownPattern",
    "compare",
    "find_pattern",
    "list_patterns",
    "show_pattern",
]
