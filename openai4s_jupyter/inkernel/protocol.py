"""The messages that our client and our code in the kernel exchange."""

import re

MARK = "openai4s"
"""Our key in the metadata of an execute request and of any reply."""

BEFORE_WRITING = "openai4s_before_writing"
"""The call by which a cell waits until the files that it is about to change have been kept."""
TOKEN = ".~openai4s-"
"""Begins the name of a file whose deletion answers that call, when the control channel cannot."""
LEARN = "openai4s_learn"
"""The call by which a cell waits until the secrets that it puts into its environment are known."""
CATCH_UP = "openai4s_catch_up"
"""The call by which a cell waits until its output so far has been taken in."""

PROBE = "openai4s_probe_request"  # shell
RING = "openai4s_ring"  # iopub: a host call waits to be taken
TAKE = "openai4s_take"  # control
CALL = "openai4s_call"  # control, or iopub while that is held; from the kernel, with the cell's request as its parent
ANSWER = "openai4s_answer"  # control
FILL = "openai4s_fill_request"  # control: publish an Output widget's contents
INTERRUPT = "openai4s_interrupt_request"  # control
SECRETS = "openai4s_secrets_request"  # control

# While a `%%agent` cell holds the kernel's shell. All but the first two are control messages, with the cell's ticket.
OFFER = "openai4s_offer"  # iopub: the tab that ran the cell may have its server take the turn
NESTED_STATUS = "openai4s_status"  # iopub: `status` for a nested request; a real one would tell of a kernel at rest
COMING = "openai4s_coming_request"  # from that tab: whether its server is on the way
ENTER = "openai4s_enter_request"
NESTED = "openai4s_nested"  # a shell request, to be handled inside the cell
SHOW = "openai4s_show"
INPUT = "openai4s_input_request"
AWAIT_INTERRUPT = "openai4s_await_interrupt_request"
LEAVE = "openai4s_leave_request"

_NO_TEXT = re.compile(r"[\x00-\x1f\ud800-\udfff]")


def is_recordable(path: str) -> bool:
    """It has no control character, and no byte of another encoding."""
    return not _NO_TEXT.search(path)
