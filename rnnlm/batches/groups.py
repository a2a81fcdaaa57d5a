"""Grouping sequences of like length, for training and for scoring alike."""

from rnnlm.arrays import Ints


def like_length_groups(lengths: Ints, longest_first: Ints, positions: int) -> list[Ints]:
    """Cut the order `longest_first` into groups that fill at most `positions` when padded, or have one member."""
    groups, start = [], 0
    while start < len(lengths):
        longest = lengths[longest_first[start]]
        size = max(1, positions // longest)
        groups.append(longest_first[start : start + size])
        start += size
    return groups
