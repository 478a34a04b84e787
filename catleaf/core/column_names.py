"""What a column's name suggests: a time, an event, a person, an ID, a code, an amount or the past."""

import re

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W\d_a-zA-Z]+")


def _stems(text: str) -> re.Pattern[str]:
    return re.compile("|".join(text.split()))


# Each must match a whole word of the name.
CLOCK = _stems(r"""
    \w*date \w*time \w*stamp dt ts ds at epoch unix utc when day week month period step yyyymm(dd)?
    created \w*datum zeit fecha hora data jour tijd
""")
EVENT = _stems(r"""
    event\w* tx txn trans transaction\w* order\w* purch\w* click\w* impression visit\w* appointment\w* appt
    arriv\w* depart\w* sched\w* book\w* record\w* issue\w* sale sales sold pickup trip ride session call\w* snapshot
    report\w* obs observ\w* post\w* submi\w* appl\w* admi\w* payment\w* invoice\w* claim\w* incident\w* request\w*
    sent flight fl match game inspect\w* quote\w* log logged review\w* rated
""")
# These describe someone or something, whatever else the name says.
_NO_EVENT = _stems(r"""
    \w*birth\w* dob born geb\w* nacimiento naissance nasc\w* since join\w* sign\w* regist\w* enrol\w* hire\w*
    onboard\w* activat\w* found\w* built manufactur\w* releas\w* expir\w* due maturity renew\w* valid until end\w*
    last\w* latest prev\w* prior next first\w* earliest updat\w* modif\w* cancel\w* churn\w* clos\w* terminat\w*
""")
# These do so unless the name also has an event, as in customer_order_date.
_OWNER = _stems(r"contract\w* subscri\w* policy\w* plan lease tenure employ\w* membership start\w* open\w* begin\w*")
# A week_start is a row's own period, where a contract_start is not.
_PERIOD, _EDGE = _stems("week month quarter period"), _stems(r"start\w* begin\w* end\w* date of")
WHO = _stems(r"""
    cust\w* client\w* user\w* uid member\w* account\w* acct patient\w* subject participant\w* person\w* student\w*
    employee\w* subscriber\w* visitor\w* player\w* driver\w* borrower\w* buyer\w* seller\w* household\w* host
    card\w* device\w* machine\w* engine unit sensor vehicle speaker\w* kunde\w*
""")
_IDENTIFIER = _stems(r"\w*id no nr num number key code name hash ref")
PAST = _stems("last prev previous prior past lagged lag before earlier yesterdays? ago opening open")
# A date that is written after its row was made.
_LATER = _stems(r"""
    last\w* latest final updat\w* modif\w* edit\w* end\w* clos\w* cancel\w* expir\w* due until terminat\w* churn\w*
    delet\w* death died next
""")
_REWRITTEN = _stems(r"last\w* latest final recent updat\w* modif\w*")
_KEY = _stems("id uuid guid pk key no nr num number code ref")
_QUANTITY, _PRICE = _stems("quantity qty units menge cantidad"), _stems(r"\w*price \w*preis precio prix cost")
# Each word's place among year, month, day and hour.
_DATE_PARTS = {"year": 0, "yr": 0, "month": 1, "mo": 1, "mon": 1, "day": 2, "dayofmonth": 2, "hour": 3, "hr": 3}
# These tell a target of classes from one that is a number.
_CLASS = {"class", "category", "type", "kind", "species", "group", "segment", "cluster", "code", "id", "status"}
_COUNT = {"count", "counts", "n", "num", "number", "quantity", "qty", "total"}
_AMOUNT = {"rating", "stars", "score", "price", "amount", "cost", "sales", "age", "size", "hours", "days", "years"}

# These are searched for in the name as it is written.
_ID = re.compile(r"(?i:(^|[\W_])(id|code|key|zip|zipcode|postcode|sku)$)|[a-z](Id|ID|Code|Key)$")
_CODE = re.compile(r"version|release|section|clause|icd|diag|code|(^|[\W_])id$", re.IGNORECASE)
_BIRTH = re.compile(r"birth|born|dob|geb(urt|oorte|oren)|naissance|nacimiento|nasci", re.IGNORECASE)


def _words(name: str) -> list[str]:
    """Split a name into its words. PurchDate, purch_date and PURCH DATE have the same two."""
    return [word.lower() for word in _WORD.findall(name)]


def says(name: str, stems: re.Pattern[str]) -> bool:
    return any(map(stems.fullmatch, _words(name)))


def named_like_id(name: str) -> bool:
    return bool(_ID.search(name))


def named_like_code(name: str) -> bool:
    """Whether 1.10 may differ from 1.1 in such a column, as it does in a version or a diagnosis."""
    return bool(_CODE.search(name))


def named_like_birth(name: str) -> bool:
    return bool(_BIRTH.search(name))


def named_like_label(name: str) -> bool:
    return "label" in name.casefold()


def named_like_amount(name: str) -> bool | None:
    """True for an amount, False for a class, and None for neither. A price_class is a class, unlike a class_size."""
    # Unlike `_words`, this keeps a word whole around an accented letter.
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())
    if words and words[-1] in _CLASS:
        return None if words[0] in _COUNT else False
    return True if (_AMOUNT | _COUNT).intersection(words) else None


def may_be_entity(name: str) -> bool:
    """True for customer, patient_no or device_id, but not for customer_age."""
    *others, last = _words(name) or [""]
    if last in ("id", "uuid", "guid") or others[:1] == ["id"]:
        return True
    return says(name, WHO) and all(WHO.fullmatch(word) or _IDENTIFIER.fullmatch(word) for word in (*others, last))


def named_like_later(name: str) -> bool:
    return says(name, _LATER)


def named_like_rewritten(name: str) -> bool:
    return says(name, _REWRITTEN)


def named_like_year(name: str) -> bool:
    return _words(name)[-1:] != ["years"] and says(name, _stems("year yr season jahr"))


def quantity_and_price(names: list[str]) -> tuple[str, str] | None:
    """Two columns whose product is an amount of money."""
    quantities = [name for name in names if says(name, _QUANTITY) and not says(name, _PRICE)]
    prices = [name for name in names if says(name, _PRICE) and "total" not in _words(name)]
    return (quantities[0], prices[0]) if quantities and prices else None


def is_bare_key(name: str) -> bool:
    """True for id or uuid, which say nothing of what they identify."""
    return len(words := _words(name)) == 1 and bool(_KEY.fullmatch(words[0]))


def may_be_key(name: str) -> bool:
    last = _words(name)[-1:]
    return named_like_id(name) or may_be_entity(name) or any(_KEY.fullmatch(word) or word == "by" for word in last)


def names_table(column: str, table: str, whole: bool = False) -> bool:
    """Whether a column is named for a table, as owner_user_id and user are for users. If `whole`, no role may lead."""
    words, of_table = _words(column), _words(table)
    words = words[:-1] if len(words) > 1 and _KEY.fullmatch(words[-1]) else words
    if not words or not of_table:
        return False
    word = words[-1].removesuffix("id") if words[-1].removesuffix("id") and len(words) == 1 else words[-1]
    plurals = {form for stem in (word, words[-1]) for form in (stem, f"{stem}s", f"{stem}es", f"{stem[:-1]}ies")}
    return of_table[-1] in plurals and not (whole and not set(words[:-1]) <= set(of_table))


def ends_with(column: str, key: str) -> bool:
    """Whether a column's name ends with the words of a key's, as billing_customer_id does with CustomerID."""
    words, ending = _words(column), _words(key)
    return bool(ending) and (words[-len(ending) :] == ending or "".join(words) == "".join(ending))


def may_be_time(name: str) -> bool:
    return says(name, CLOCK) or date_part(name) is not None


def date_part(name: str) -> tuple[tuple[str, ...], int] | None:
    """The other words of a name such as sale_month, and its place among year, month, day and hour."""
    if not (parts := [word for word in _words(name) if word in _DATE_PARTS]):
        return None
    return tuple(word for word in _words(name) if word not in (*parts, "of")), _DATE_PARTS[parts[0]]


def event_time_score(name: str) -> int:
    """1 for an event's date or a bare `date`, -1 for that of someone's birth, contract or last visit, and else 0."""
    words = _words(name)
    if says(name, _PERIOD) and all(_PERIOD.fullmatch(word) or _EDGE.fullmatch(word) for word in words):
        return 1
    if says(name, _NO_EVENT):
        return -1
    if says(name, EVENT) or (words and all(CLOCK.fullmatch(word) or word in _DATE_PARTS for word in words)):
        return 1
    # A trip has a start_time, where a contract has a start_date.
    of_the_clock = any(word.endswith(("time", "stamp")) or word in ("at", "ts") for word in words)
    return -1 if says(name, WHO) or (says(name, _OWNER) and not of_the_clock) else 0
