"""Numbers, times and zones as people type them. An ambiguous one is a ValueError, never a guess."""

import math
import re
import zoneinfo
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from functools import cache
from typing import NamedTuple

import dateutil.parser

BLANKS = {"", "unknown", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "-", "–", "—", "?"}

_DECIMAL = r"\d+(?:[.,]\d*)?"
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3} ?(m|ft)?")
_DEGREES = re.compile(
    rf"([nsew+-]?) ?({_DECIMAL}) ?(?:°|deg)? ?"
    rf"(?:({_DECIMAL}) ?['′] ?(?:({_DECIMAL}) ?(?:\"|['′]{{2}}))?)? ?([nsew]?)"
)
_DAY_AND_MONTH = re.compile(r"(\d\d?)([./-]) ?(\d\d?)\2 ?(\d{4}|(?<!-)\d\d)(?!\d)")
_YEAR_FIRST = re.compile(r"(\d{4})([:./-])(\d\d?)\2(\d\d?)(?!\d)")
_OFFSET = re.compile(r"(?:utc|gmt)? ?([+-])(\d\d?)(?::?([0-5]\d))?", re.I)
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)


def has_decimal_comma(text: str) -> bool:
    return bool(re.search(r"\d,\d+\D*$", text)) and not _THOUSANDS.fullmatch(text)


def parse_number(text: str, decimal_comma: bool = False) -> float:
    """`decimal_comma` says which mark the table's other numbers use."""
    text = re.sub(r"\s", "", text).replace("−", "-")
    if _THOUSANDS.fullmatch(text) and ("." if decimal_comma else ",") in text:
        raise ValueError("has a mark that could be for decimals or thousands. Write 1200 or 1.2")
    if "," in text and "." in text:  # the earlier of the two marks thousands
        text = text.replace(min(",.", key=text.rindex), "")
    top, _, bottom = text.replace(",", ".").partition("/")
    with suppress(ValueError, ZeroDivisionError):
        if math.isfinite(number := float(top) / float(bottom or 1)):
            return number
    raise ValueError("is not a number")


def parse_height(text: str, decimal_comma: bool = False) -> float:
    text = text.lower()
    if text.endswith("ft"):
        return parse_number(text[:-2], decimal_comma) * 0.3048
    return parse_number(text.removesuffix("m"), decimal_comma)


def parse_degrees(text: str, hemispheres: str) -> float:
    """`hemispheres` is `ns` or `ew`."""
    limit = 90 if hemispheres == "ns" else 180
    if match := _DEGREES.fullmatch(text.lower().replace("−", "-")):
        before, *parts, after = match.groups("0")
        degrees = sum(float(part.replace(",", ".")) / 60**i for i, part in enumerate(parts))
        side = before + after
        if side not in ("", "+", "-", *hemispheres):
            raise ValueError(f"needs a sign or one of {' and '.join(hemispheres.upper())}")
        degrees *= -1 if side in ("-", hemispheres[1]) else 1
    else:
        degrees = parse_number(text)
    if abs(degrees) > limit:
        raise ValueError(f"is not between -{limit} and {limit} degrees")
    return degrees


def parse_zone(text: str) -> tzinfo:
    """A name such as `America/New_York`, or an offset such as `-05:00`."""
    if text.upper() in ("UTC", "GMT", "Z", "0"):
        return UTC
    if (match := _OFFSET.fullmatch(text)) and int(match[2]) <= 14:
        offset = timedelta(hours=int(match[2]), minutes=int(match[3] or 0))
        return timezone(-offset if match[1] == "-" else offset)
    if name := _zone_names().get(text.lower().replace(" ", "_")):
        return zoneinfo.ZoneInfo(name)
    raise ValueError("is no time zone. Write one like America/New_York or -05:00")


@cache
def _zone_names() -> dict[str, str]:
    # Names without a region are left out: EST ignores summer time, and localtime is the machine's.
    return {name.lower(): name for name in zoneinfo.available_timezones() if "/" in name}


class ParsedTime(NamedTuple):
    moment: datetime | date | None = None
    """A date where no time of day is given: that is not midnight."""
    problem: str | None = None


def parse_times(texts: Sequence[str]) -> list[ParsedTime]:
    """A whole column, since one `21/06/2024` tells how to read `03/04/2024`."""
    pairs = [(int(m[1]), int(m[3])) for text in texts if (m := _DAY_AND_MONTH.match(text))]
    day_first = {first > 12 for first, second in pairs if (first > 12) != (second > 12)}

    def parse(text: str) -> ParsedTime:
        try:
            moment = None if text.lower() in BLANKS else _parse_time(text, day_first)
        except (ValueError, OverflowError) as error:
            known = isinstance(error, _Ambiguous)
            cause = str(error) if known else "is not a date and time"
            return ParsedTime(problem=f"{cause}. Write it like 2024-06-21 07:00:00-04:00")
        if moment and not 1826 <= moment.year <= 2200:
            return ParsedTime(problem=f"lies in the year {moment.year}. Write the year in full")
        return ParsedTime(moment)

    return [parse(text) for text in texts]


class _Ambiguous(ValueError):
    pass


def _parse_time(text: str, day_first: set[bool]) -> datetime | date:
    if re.fullmatch(r"\d{5}([.,]\d+)?", text):  # a spreadsheet's count of days
        moment = _SPREADSHEET_EPOCH + timedelta(seconds=round(parse_number(text) * 86400))
        return moment.date() if text.isdigit() else moment
    if re.fullmatch(r"1\d{9}(\.\d+|\d{3})?", text):  # Unix seconds or milliseconds
        return datetime.fromtimestamp(float(text) / (1000 if float(text) > 1e12 else 1), UTC)
    if match := _DAY_AND_MONTH.match(text):
        text = _in_iso_order(match, day_first) + text[match.end() :]
    elif match := _YEAR_FIRST.match(text):
        text = f"{match[1]}-{match[3]:0>2}-{match[4]:0>2}{text[match.end() :]}"
    elif not re.search(r"\d{8}|(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)", text):
        raise ValueError
    with suppress(ValueError):
        return date.fromisoformat(text) if len(text) <= 10 else datetime.fromisoformat(text)

    # dateutil would read GMT+2 as two hours behind, and fills what is missing from a default.
    text = re.sub(r"(?i)(utc|gmt)(?=[+-]\d)", "", text[:100])
    one, other = (
        dateutil.parser.parse(text, default=default, tzinfos=_offset_only)
        for default in (datetime(2000, 1, 1, 0), datetime(2004, 3, 3, 1))
    )
    if one.date() != other.date():
        raise _Ambiguous("lacks a year, a month or a day")
    return one if one == other else one.date()


def _in_iso_order(match: re.Match[str], day_first: set[bool]) -> str:
    first, mark, second, year = match.groups()
    if len(day_first) > 1:
        raise _Ambiguous("stands in a column that puts the day first in some rows, last in others")
    if not day_first and mark != "." and int(first) != int(second):
        raise _Ambiguous("is ambiguous: nothing shows whether the day or the month comes first")
    day, month = (second, first) if day_first == {False} else (first, second)
    return f"{year if len(year) == 4 else '20' + year}-{month:0>2}-{day:0>2}"


def _offset_only(name: str | None, offset: int | None) -> tzinfo | None:
    if name and offset is None:
        raise _Ambiguous(f"has the abbreviation {name}, which does not fix an offset")
    return None if offset is None else timezone(timedelta(seconds=offset))
