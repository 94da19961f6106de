"""Dates, times of day and durations: typed, or written as text in the usual forms."""

import datetime as dt
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from .._io import checks
from .._io.state import Field, saved
from .._types import Array
from .._warnings import note
from .column import FEW_VALUES, Column, Kind
from .spelling import as_number, is_gap, loose

ORDERS = ("dmy", "mdy", "ymd")
DAY = 86400  # seconds
YEAR = 365.2425  # days
EPOCH = dt.datetime(1970, 1, 1)
# A spreadsheet's days, from 1982 to 2064. Counted from another epoch, they would lie in the future.
SERIALS = (30_000, 60_000)
SERIAL_EPOCH = dt.datetime(1899, 12, 30)
PIVOT_YEAR = 69  # as in POSIX, '68 is 2068 and '69 is 1969
# The cells that each form can give. Its first is always kept.
PARTS = {
    "date": (
        "trend",
        "season sin",
        "season cos",
        "month",
        "weekday",
        "day",
        "hour sin",
        "hour cos",
    ),
    "time of day": ("hour", "hour sin", "hour cos"),
    "duration": ("",),
}
CODED_PARTS = ("month", "weekday")
FORMS = {dt.datetime: "date", dt.time: "time of day", dt.timedelta: "duration"}

_MISSING = (np.nan, np.nan)
_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_SECONDS = {"w": 7 * DAY, "d": DAY, "h": 3600, "m": 60, "s": 1}
_ISO = re.compile(r"\d{4}-(\d\d-\d\d|W\d\d)")
# The patterns below match text in lower case, with single spaces.
_CLOCK = re.compile(
    r"(?:^|,? (?:at )?|(?<=\d)[t:_])(\d\d?)(?::(\d\d)(?::(\d\d(?:[.,]\d+)?))?|(?= ?[ap]m))"
    r" ?(?:([ap])\.?m\.?)? ?(z|utc|gmt)? ?([-+]\d\d(?::?\d\d)?)?$"
)
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_YEAR = r"(?P<y>(1[6-9]|2[01])\d\d)"
_MONTH = r"(?P<m>[a-z]{3,9})\.?"
_DAY = r"(?P<d>\d\d?)(st|nd|rd|th|\.)?"
_PLAIN_DATES = [
    re.compile(pattern)
    for pattern in (
        r"(?P<y>\d{4})([-/.])(?P<m>\d\d?|[a-z]{3,9})\2(?P<d>\d\d?)",
        rf"{_DAY}[-/ ]?{_MONTH},?[-/ ]?(?P<y>\d\d|\d{{4}})",
        rf"{_MONTH}[-/ ]{_DAY},?[-/ ](?P<y>\d\d|\d{{4}})",
        rf"{_MONTH},?[-/ ]{_YEAR}",
        rf"{_YEAR}[-/m](?P<m>\d\d)",
        rf"(?P<m>\d\d?)[-/]{_YEAR}",
        rf"{_YEAR}[- ]?q(?P<q>[1-4])",
        rf"q(?P<q>[1-4])[-/ ]{_YEAR}",
        rf"{_YEAR}((?P<m>\d\d)(?P<d>\d\d)?)?",
    )
]
# Short years need padded fields after a dot: 1.2.10 is a version.
_SWAPPABLE = re.compile(r"(?!\d\.\d+\.\d\d$|\d+\.\d\.\d\d$)(\d\d?)([-/.])(\d\d?)\2(\d\d|\d{4})")
_LONG_CLOCK = re.compile(r"(?:(-?\d+) days?,? \+?)?(-?)(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?")
_AMOUNT = r"(\d+(?:\.\d+)?) ?(weeks?|days?|hours?|hrs?|min(?:ute)?s?|sec(?:ond)?s?|[wdhms])"
# A lone letter, as in 5m, may be any unit; and in ISO's form, an M before the T means months.
_SPAN = re.compile(rf"-?(?!\d[\d.]* ?[wdhms]$)({_AMOUNT},? ?)+|-?p([\d.]+[wd])*(t([\d.]+[hms])+)?")


@saved(
    "mtml.columns.Date",
    form=Field("form", checks.one_of(*PARTS)),
    parts=Field("parts", checks.listing(checks.instance(str))),
    order=Field("order", checks.one_of(None, *ORDERS)),
    zone=Field("zone", checks.optional(checks.instance(str))),
)
@dataclass(frozen=True)
class Date(Kind):
    form: str
    parts: list[str]
    order: str | None  # of the day, month and year in text, if any row showed it
    zone: str | None  # whose clock gives the weekday and hour; None for each value's own

    name = "date"
    options = ORDERS

    @classmethod
    def detect(cls, column: Column) -> bool:
        if column.is_categorical:
            return False
        if column.is_numeric:
            is_named = re.search(r"(\b|_)(date|Date|DATE)|Date", str(column.name))
            if not is_named or (column.values < 1e7).any():
                return False
            return all(_read(value, None) for value in column.counts)
        if len(column.counts) <= FEW_VALUES:
            # Answers such as "1 day", "2 days" and "longer" are categories.
            kinds = {type(_read(value, None)) for value in column.counts if not is_gap(value)}
            if type(None) in kinds and dt.datetime not in kinds:
                return False
        return column.mostly(lambda v: not _is_digits(v) and _read(v, None) is not None)

    @classmethod
    def fit(cls, column: Column) -> Kind:
        order = column.option or _find_order(column)
        moments = [own for value in column.counts if (own := _read(value, order)) is not None]
        forms = [form for base, form in FORMS.items() for m in moments if isinstance(m, base)]
        form = max(PARTS, key=forms.count)
        if form == "time of day" and "duration" in forms:  # such as 26:10 among shorter times
            form = "duration"
        kind = cls(form, list(PARTS[form]), order, _find_zone(moments))
        cells = kind.cells(column)
        ranges = dict(zip(kind.parts, np.nanmax(cells, 0) - np.nanmin(cells, 0), strict=True))
        if form == "date" and ranges["trend"] < YEAR:
            # Until a season has come twice, it cannot be told from the trend.
            ranges["season sin"] = ranges["season cos"] = 0
        elif form == "date" and not ranges["month"] and not ranges["day"]:
            ranges["season sin"] = ranges["season cos"] = 0  # only leap years move them
        if form == "date" and not ranges["day"]:
            ranges["weekday"] = 0  # that of a month or a year means nothing
        varying = [part for part in kind.parts[1:] if ranges[part] > 1e-9]
        return replace(kind, parts=[kind.parts[0], *varying])

    def _verify_saved(self) -> None:
        known = [part for part in PARTS[self.form] if part in self.parts]
        checks.require(self.parts and self.parts == known, "has odd parts")

    @property
    def roles(self) -> dict[str, str]:
        return {part: "code" if part in CODED_PARTS else "number" for part in self.parts}

    @property
    def reading(self) -> str:
        order = {"dmy": ", day first", "mdy": ", month first", "ymd": ", year first", None: ""}
        parts = ", ".join(dict.fromkeys(part.split()[0] for part in self.parts if part))
        return self.form + order[self.order] + f" ({parts})" * self.is_date

    @property
    def option(self) -> str:
        return self.order or ""

    @property
    def is_date(self) -> bool:
        return self.form == "date"

    def cells(self, column: Column) -> Array:
        order = self.order or _find_order(column)
        written = f" in the order {order!r}" if order else ""
        remedy = (
            "Write it as the others are, or leave it empty. If the column holds categories, fit "
            f"with {column.setting('category')}."
        )
        times = column.parsed(
            partial(self._seconds, order=order),
            f"which is not a {self.form}{written}",
            remedy,
            _MISSING,
        )
        instant, local = np.nan_to_num(times.T)
        days = (local // DAY).astype(np.int64).astype("M8[D]")
        months = days.astype("M8[M]")
        season = 2 * np.pi * (days - days.astype("M8[Y]")).astype(float) / YEAR
        hour = local % DAY / 3600
        parts = {
            "": instant,
            "trend": instant / DAY,
            "season sin": np.sin(season),
            "season cos": np.cos(season),
            "month": months.astype(np.int64) % 12,
            "weekday": (days.astype(np.int64) + EPOCH.weekday()) % 7,
            "day": (days - months).astype(float) + 1,
            "hour": hour,
            "hour sin": np.sin(np.pi * hour / 12),
            "hour cos": np.cos(np.pi * hour / 12),
        }
        return np.where(np.isnan(times[:, :1]), np.nan, np.array([parts[p] for p in self.parts]).T)

    def _seconds(self, value: Any, order: str | None) -> tuple[float, float] | None:
        """Since 1970 in UTC, and by the local clock. None if the value is not of this form."""
        if is_gap(value):
            return _MISSING
        moment = _read(value, order)
        if moment is None and SERIALS[0] < (days := as_number(value) or 0) < SERIALS[1]:
            note("numbers as a spreadsheet's dates", "45292 is 2024-01-01")
            moment = SERIAL_EPOCH + dt.timedelta(seconds=round(days * DAY))
        if isinstance(moment, dt.time) and not self.is_date:
            moment = dt.datetime.combine(EPOCH, moment, None) - EPOCH
        elif FORMS.get(type(moment)) != self.form:
            return None
        if isinstance(moment, dt.timedelta):
            return moment.total_seconds(), moment.total_seconds()
        if self.zone:
            zone = dt.UTC if self.zone == "UTC" else ZoneInfo(self.zone)
            moment = moment.astimezone(zone) if moment.tzinfo else moment.replace(tzinfo=zone)
        local = (moment.replace(tzinfo=None) - EPOCH).total_seconds()
        return local - (moment.utcoffset() or dt.timedelta()).total_seconds(), local


def _is_digits(value: Any) -> bool:
    """Such as 2020, which is a date only on the user's word."""
    return isinstance(value, str | int | float) and loose(value).isdigit()


def _find_zone(moments: list[Any]) -> str | None:
    """The named time zone that all are in. A mere offset may change with the summer."""
    zones = {own.tzinfo for own in moments if isinstance(own, dt.datetime)}
    names = {
        getattr(zone, "key", None)
        or getattr(zone, "zone", None)  # of pytz
        or ("UTC" if zone and zone.utcoffset(None) == dt.timedelta() else None)
        for zone in zones
    }
    return names.pop() if len(names) == 1 else None


def _find_order(column: Column) -> str | None:
    """The one order in which most of the dates such as 03/04/2020 exist, if it matters."""
    texts = {
        value: found
        for value in column.counts
        if isinstance(value, str) and not _ISO.match(value)
        if (found := _SWAPPABLE.fullmatch(_split(loose(value))[0]))
    }
    days = {found[0] for found in texts.values()}
    # A year of two digits may come first too, but then it would take fewer values than the day.
    firsts, lasts = ({found[at] for found in texts.values()} for at in (1, 4))
    orders = ORDERS if len(firsts) < len(lasts) else ORDERS[:2]
    dates = {order: {day: _day(day, order) for day in days} for order in orders}
    n_valid = {order: sum(map(bool, dates[order].values())) for order in orders}
    best = [order for order in orders if n_valid[order] == max(n_valid.values())]
    for value, found in texts.items():
        readings = {order: dates[order][found[0]] for order in best}
        if len(set(readings.values())) > 1:
            either = " or ".join(f"{own:%Y-%m-%d}" for own in readings.values() if own)
            choices = " or ".join(column.setting(f"date:{order}") for order in best)
            raise column.error(
                column.first_row(value),
                f"holds {value!r}, a date whose day and month could be swapped ({either})",
                f"Write the dates as year-month-day, or fit with {choices}.",
            )
    return best[0] if len(best) == 1 else None


def _read(value: Any, order: str | None) -> Any:
    """A plain datetime, time or timedelta, or None. With no order, any that fits is taken."""
    if isinstance(value, str) and _ISO.match(value):
        with suppress(ValueError):
            return dt.datetime.fromisoformat(value)
    if isinstance(value, np.timedelta64):
        return dt.timedelta(seconds=float(value / np.timedelta64(1, "s")))
    if isinstance(value, np.datetime64):
        return value.astype("M8[us]").item()
    value = getattr(value, "start_time", value)  # of pandas' Period
    if isinstance(value, dt.datetime):
        return dt.datetime.combine(value.date(), value.timetz())
    if isinstance(value, dt.date):
        return dt.datetime.combine(value, dt.time())
    if isinstance(value, dt.timedelta):
        return dt.timedelta(seconds=value.total_seconds())
    return value if isinstance(value, dt.time) else _read_text(loose(value), order)


def _read_text(text: str, order: str | None) -> Any:
    day, clock = _split(text)
    with suppress(ValueError):
        time = _time(*clock.groups("")) if clock else dt.time()
        if not day:
            return time if clock else None
        for own in [order] if order else ORDERS:
            if date := _day(day, own):
                return dt.datetime.combine(date, time)
    with suppress(ValueError, OverflowError):
        return _duration(text)
    return None


def _split(text: str) -> tuple[str, re.Match[str] | None]:
    """The day, and the time that follows it."""
    clock = _CLOCK.search(text)
    return _WEEKDAY.sub("", text[: clock.start()] if clock else text), clock


def _time(hour: str, minute: str, second: str, half: str, utc: str, offset: str) -> dt.time:
    hours = int(hour) % 12 + 12 * (half == "p") if half and int(hour) <= 12 else int(hour)
    seconds = second.zfill(2).replace(",", ".")
    zone = offset or "Z" * bool(utc)
    return dt.time.fromisoformat(f"{hours:02}:{minute or '00'}:{seconds}{zone}")


def _day(text: str, order: str) -> dt.date | None:
    if found := _SWAPPABLE.fullmatch(text):
        fields = dict(zip(order, found.group(1, 3, 4), strict=True))
    elif found := next(filter(None, (form.fullmatch(text) for form in _PLAIN_DATES)), None):
        fields = found.groupdict("1")
    else:
        return None
    year = int(fields["y"])
    if len(fields["y"]) <= 2:
        year += 1900 if year >= PIVOT_YEAR else 2000
    written = fields.get("m") or str(3 * int(fields["q"]) - 2)
    named = (at for at, name in enumerate(_MONTHS, 1) if name.startswith(written))
    month = int(written) if written.isdigit() else next(named, 0)
    with suppress(ValueError):
        return dt.date(year, month, int(fields.get("d", 1)))
    return None


def _duration(text: str) -> dt.timedelta | None:
    if found := _LONG_CLOCK.fullmatch(text):
        days, sign, hours, minutes, seconds = found.groups("0")
        clock = dt.timedelta(hours=int(hours), minutes=int(minutes), seconds=float(seconds))
        return dt.timedelta(int(days)) + (-clock if sign else clock)
    if not _SPAN.fullmatch(text) or not (amounts := re.findall(_AMOUNT, text)):
        return None
    total = sum(float(amount) * _SECONDS[unit[0]] for amount, unit in amounts)
    return dt.timedelta(seconds=-total if text.startswith("-") else total)
