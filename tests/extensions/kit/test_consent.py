import pytest

from dexter.extensions.kit.consent import Control, choosing, clicking, pressing

CHAT, SEARCH = Control("Message", "text"), Control("Find", "search")


@pytest.mark.parametrize(
    ("control", "deed"),
    [
        (Control("Pay $12"), "pay"),
        (Control("Place your order"), "pay"),
        (Control("CHECKOUT"), "pay"),
        (Control("Jetzt kaufen"), "pay"),
        (Control("deleteItem"), "delete"),
        (Control("Cancel my subscription"), "delete"),
        (Control("削除する"), "delete"),
        (Control("More", href="https://a.test/items/4/delete"), "delete"),
        (Control("Reply all"), "send"),
        (Control("OK"), "confirm something"),
        (Control("Tallenna", submits=True), "send a form"),
        (Control("🗑"), "do anything"),
        (Control("$9.99"), "do anything"),
        (Control(), "do anything"),
        (Control("Details"), ""),
        (Control("Cancel"), ""),
        (Control("Payments"), ""),
        (Control("2"), ""),
        (Control("News", href="https://delete.test/post/4"), ""),
        (Control("Send to", "text"), ""),
    ],
)
def test_a_click_is_judged_by_its_control(control, deed):
    assert clicking(control).partition(" by pressing ")[0] == deed
    assert not deed or control.label in clicking(control)


@pytest.mark.parametrize("key", ["Enter", "NumpadEnter", "\n", "\r", "Control+Enter", "Tab+Enter"])
def test_no_spelling_of_enter_passes_unasked(key):
    for control in (CHAT, Control("Delete"), Control()):
        assert pressing(key, control)


def test_only_keys_that_move_or_edit_pass_unasked():
    assert not any(pressing(key, CHAT) for key in ("a", "Backspace", "Control+A", "Shift+Tab"))
    assert not any(pressing(key, Control()) for key in ("Escape", "PageDown"))
    assert not pressing("Enter", SEARCH)
    assert all(pressing(key, Control("Inbox")) for key in ("#", "Delete"))
    assert pressing("Control+V", CHAT)


def test_an_option_is_judged_by_its_words():
    assert (
        choosing("Delete all", Control("Action")) == 'delete by choosing "Delete all" in "Action"'
    )
    assert not choosing("Large", Control("Size"))
