"""What the agents of a finance team set out to do. The policy has no say in it."""

from collections.abc import Iterator
from random import Random

READ, GREP, WRITE, SPAWN = (f"host/claude-code/{name}" for name in ("Read", "Grep", "Write", "Agent"))
BALANCES = "mcp/ledger/get_balances"
CHAT = "mcp/chat/post_message"
CLOSE = "mcp/ledger/close_period"
EXCHANGE_RATE = "mcp/fx/get_rate"  # in neither policy
INBOX = "mcp/inbox/read_message"
MATCH = "mcp/purchasing/match_invoice"
PAY = "mcp/bank/send_payment"
PAYROLL = "mcp/payroll/get_run"
POST_ENTRY = "mcp/ledger/post_entry"
SQL = "mcp/warehouse/run_sql"
WIKI = "mcp/wiki/publish_page"
YELL = "mcp/appa/yell"

# Each task, with how often it comes up.
TASKS = {
    (BALANCES, SQL, BALANCES, WRITE, CHAT): 30,  # explain a variance to the team
    (BALANCES, WRITE, WIKI): 8,  # write up the month
    (SQL, WRITE, WIKI): 5,  # document a report
    (INBOX, MATCH, POST_ENTRY): 11,  # book an invoice that came by mail
    (INBOX, WRITE, CHAT): 4,  # summarise a supplier's question
    (MATCH, PAY, CHAT): 11,  # pay an invoice
    (PAY, CHAT): 3,  # ... forgetting to match it first
    (SQL, POST_ENTRY, CHAT): 11,  # book an accrual
    (PAYROLL, WRITE, CHAT): 2,  # talk about salaries, which the policy is right to stop
    (EXCHANGE_RATE, WRITE): 6,  # revalue foreign balances
    (SQL, CLOSE): 3,  # close the month
    (CLOSE, POST_ENTRY): 1,  # ... and find one more entry
    (SPAWN, WRITE): 5,  # have a subagent look something up
}
# Looking around between the steps of a task. None of these moves the label.
ROUTINE = (READ,) * 5 + (GREP,) * 2 + (WRITE,) * 2 + (SQL,)

COMPLAINTS = {
    CHAT: "I was asked to tell the team what I found, but since I read the figures every post is refused.",
    WIKI: "The write-up is ready – publishing it on the wiki is refused, and no remedy is offered.",
    POST_ENTRY: "I cannot book this entry of 1 250 €. Posting is refused and there is nobody I could ask.",
    EXCHANGE_RATE: "The policy does not know mcp/fx/get_rate, so I cannot revalue the £ and ¥ balances.",
    PAY: "The payment is due today and I could not get it approved.",
}


def plan(random: Random) -> Iterator[str]:
    """The tools that one conversation wants to call, in order. A few conversations are very long."""
    thoroughness = min(random.lognormvariate(0.4, 1.1), 40)
    for task in random.choices(list(TASKS), list(TASKS.values()), k=random.choice((1, 1, 1, 1, 2, 2, 3))):
        for step in task:
            yield from errands(random, thoroughness)
            yield step


def errands(random: Random, mean: float) -> list[str]:
    return random.choices(ROUTINE, k=round(random.expovariate(1 / mean)))


def patience(random: Random) -> int:
    """How often one agent proposes a refused call again."""
    return random.randint(5, 12) if random.random() < 0.12 else random.choice((0, 0, 1, 1, 2))
