"""What a column's name says about it."""

import re

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W\d_a-zA-Z]+")


def _stems(text: str) -> re.Pattern[str]:
    return re.compile("|".join(text.split()))


# Each must match a whole word of the name.
CLOCK = _stems(r"""
    \w*date \w*time \w*stamp dt ts ds at epoch unix utc when day week month period step yyyymm(dd)?
    \w*datum zeit fecha hora data jour tijd
""")
EVENT = _stems(r"""
    event\w* tx txn trans transaction\w* order\w* purch\w* click\w* impression visit\w* appointment\w* appt
    arriv\w* depart\w* sched\w* book\w* record\w* issue\w* sale sales sold pickup trip ride session call\w* snapshot
    report\w* obs observ\w* post\w* submi\w* appl\w* admi\w* payment\w* invoice\w* claim\w* incident\w* request\w*
    sent flight fl match game inspect\w* quote\w* log logged review\w* rated
""")
# These describe someone or something, whatever else the name says.
NO_EVENT = _stems(r"""
    \w*birth\w* dob born geb\w* nacimiento naissance nasc\w* since join\w* sign\w* regist\w* enrol\w* hire\w*
    onboard\w* activat\w* found\w* built manufactur\w* releas\w* expir\w* due maturity renew\w* valid until end\w*
    last\w* latest prev\w* prior next first\w* earliest updat\w* modif\w* cancel\w* churn\w* clos\w* terminat\w*
""")
# These do so unless the name also has an event, as in customer_order_date.
OWNER = _stems(r"contract\w* subscri\w* policy\w* plan lease tenure employ\w* membership start\w* open\w* begin\w*")
WHO = _stems(r"""
    cust\w* client\w* user\w* uid member\w* account\w* acct patient\w* subject participant\w* person\w* student\w*
    employee\w* subscriber\w* visitor\w* player\w* driver\w* borrower\w* buyer\w* seller\w* household\w* host
    card\w* device\w* machine\w* engine unit sensor vehicle speaker\w* kunde\w*
""")
IDENTIFIER = _stems(r"\w*id no nr num number key code name hash ref")


def words(name: str) -> list[str]:
    """PurchDate, purch_date and PURCH DATE have the same two."""
    return [word.lower() for word in _WORD.findall(name)]


def says(name: str, stems: re.Pattern[str]) -> bool:
    return any(map(stems.fullmatch, words(name)))
