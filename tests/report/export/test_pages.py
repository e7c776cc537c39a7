"""The page to read and the glossary, in Chromium."""

import random
import shutil

import pytest

from clonetk import export, find, measure
from clonetk.core import DataError, UsageError
from clonetk.corpus.settings import CorpusOptions
from clonetk.corpus.sources import open_corpus
from clonetk.corpus.store import any_index_of

STORY = """\
At long last she took the whole thing seriously.

He spilled the beans on the floor. Then he spilled the beans to the police.

{filler}

She gave up at long last.
"""
USES = [
    ("at long last", "At long last", 0.9, {}),
    ("long last", "long last", 0.55, {}),
    ("take seriously", "took the whole thing seriously", 0.8, {"gaps": [[22, 37]]}),
    ("the whole thing", "the whole thing", 0.6, {}),
    ("spill the beans", "spilled the beans", 0.7, {"predicted_usage": "literal"}),
]
PHONE = {"width": 360, "height": 640}
HOSTILE = '</script><img src=x onerror="document.title=1"> <!-- &amp; {{ 7*7 }}'


def use(sentence, expression, words, probability=None, **fields):
    start = sentence.index(words)
    record = {"expression": expression, "expression_id": expression, "sentence": sentence}
    return record | {"span": [start, start + len(words)], "probability": probability, **fields}


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not path:
        pytest.skip("needs Chromium on PATH")
    with playwright.sync_playwright() as driver:
        flags = ["--disable-background-networking"]
        yield driver.chromium.launch(executable_path=path, args=flags)


@pytest.fixture(scope="module")
def tab(browser):
    return browser.new_context(offline=True).new_page()


@pytest.fixture
def opened(tab, tmp_path):
    """Open a page from a file. It must ask for nothing else, and raise no error."""
    faults, path = [], tmp_path / "page.html"
    listeners = {
        "pageerror": lambda error: faults.append(error),
        "console": lambda message: faults.append(message.text),
        "request": lambda request: request.url == path.as_uri() or faults.append(request.url),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)

    def show(html, size=None):
        path.write_text(html, "utf-8")
        tab.set_viewport_size(size or {"width": 1100, "height": 700})
        tab.emulate_media(media="screen")
        tab.goto(path.as_uri())
        return tab

    yield show
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert faults == []


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    path = tmp_path_factory.mktemp("text") / "story.txt"
    path.write_text(STORY.format(filler="\n\n".join(["Nothing happened for a while."] * 90)))
    first, second = STORY.split("\n")[0], "He spilled the beans on the floor."
    records = [use(first if at < 4 else second, *row[:3], **row[3]) for at, row in enumerate(USES)]
    records.append(use("Then he spilled the beans to the police.", *USES[4][:2], 0.95))
    records.append(use("She gave up at long last.", "at long last", "at long last", 0.85))
    return export(records, to="html", text=path, title="A story")


def texts(page, selector):
    return [" ".join(text.split()) for text in page.locator(selector).all_text_contents()]


def listed(page):
    return texts(page, "#entries li:not([hidden])")


def headwords(page):
    return texts(page, "article:not([hidden]) h2")


def style(page, selector, name):
    read = "(element, name) => getComputedStyle(element)[name]"
    return page.locator(selector).first.evaluate(read, name)


def is_in_view(page, selector):
    box, size = page.locator(selector).first.bounding_box(), page.viewport_size
    return 0 <= box["y"] < size["height"] - 60 and 0 <= box["x"] < size["width"]


def scrolls_sideways(page):
    return page.evaluate("document.documentElement.scrollWidth > innerWidth")


def test_overlaps_gaps_and_literal_uses_differ_by_more_than_colour(opened, story):
    page = opened(story)
    assert texts(page, "#text p")[:2] == STORY.split("\n\n")[:2]
    assert texts(page, "#text .overlap") == ["long last"]
    assert texts(page, "#text .literal") == ["spilled the beans"]
    kinds = ["mark:not([class])", "mark.overlap", "mark.gap", "mark.literal"]
    lines = [style(page, f"#text {kind}", "textDecorationStyle") for kind in kinds]
    assert lines == ["solid", "double", "dotted", "dashed"]
    page.click("#text .overlap")
    assert texts(page, "#about") == ["at long last · 1 of 7 · probability 0.90"]
    page.click("#text .overlap")
    assert texts(page, "#about") == ["long last · 2 of 7 · probability 0.55"]
    page.click("text=take seriously")
    assert texts(page, ".current") == ["took", "seriously"]


def test_the_slider_hides_uses_and_changes_the_counts(opened, story):
    page = opened(story)
    assert listed(page)[:3] == ["at long last 2", "spill the beans 2", "long last 1"]
    page.locator("#slider").fill("0.79")
    page.press("#slider", "ArrowRight")
    assert texts(page, "#least") == ["0.80"]
    assert listed(page) == ["at long last 2", "spill the beans 1", "take seriously 1"]
    assert texts(page, "#text .overlap, #text .literal") == []
    assert " ".join(texts(page, "#text .gap")).strip() == "the whole thing"
    page.press("#slider", "End")
    assert listed(page) == texts(page, "#text mark:not(.off)") == []
    page.press("#slider", "Home")
    assert len(listed(page)) == 5


def test_the_keyboard_reaches_every_use(opened, story):
    page = opened(story)
    page.keyboard.press("/")
    page.keyboard.type("LONG")
    assert listed(page) == ["at long last 2", "long last 1"]
    for key in ("Tab", "Tab", "Enter", "Enter"):
        page.keyboard.press(key)
    assert texts(page, "#about") == ["at long last · 2 of 2 · probability 0.85"]
    assert is_in_view(page, ".current") and page.evaluate("scrollY") > 1000
    page.keyboard.press("n")
    assert texts(page, ".current") == ["At", "long last"] and is_in_view(page, ".current")
    for key in ("Escape", "p", "p", "p"):
        page.keyboard.press(key)
    assert texts(page, "#about") == ["spill the beans · 5 of 7 · literal · probability 0.70"]


def test_a_phone_and_a_printer_get_the_whole_text(opened, story):
    page = opened(story, PHONE)
    assert is_in_view(page, "#text p") and not scrolls_sideways(page)
    page.click("summary")
    page.select_option("#order", "name")
    assert listed(page)[:3] == ["at long last 2", "long last 1", "spill the beans 2"]
    page.click("li:has-text('at long last')")
    page.click("#next")
    assert texts(page, ".current") == ["at long last"] and is_in_view(page, ".current")
    page.click("#back")
    assert is_in_view(page, "summary")
    page.emulate_media(media="print")
    assert not page.is_visible("footer") and not page.is_visible("aside")
    assert style(page, "#text section", "contentVisibility") == "visible"


def test_right_to_left_text_and_emoji_are_marked_in_place(opened):
    hebrew, emoji = "הוא שבר את הקרח אתמול.", "😀😀 We broke the ice."
    records = [
        use(hebrew, "שבר את הקרח", "שבר את הקרח"),
        use(emoji, "break the ice", "broke the ice"),
    ]
    page = opened(export(records, to="html"))
    assert texts(page, "#text mark") == ["שבר את הקרח", "broke the ice"]
    assert style(page, "#text p", "direction") == "rtl"
    assert style(page, "#text p:last-child", "direction") == "ltr"
    assert page.locator("#slider").count() == 0


def test_corpus_text_stays_text(opened, tmp_path):
    path, sentence = tmp_path / "<b>.txt", f"Say {HOSTILE} twice"
    path.write_text(sentence)
    record = use(sentence, HOSTILE, "</script><img", source=str(path), title=HOSTILE)
    page = opened(export([record], to="html", text=path, corpus_format="text", lines="sentences"))
    page.keyboard.press("n")
    assert texts(page, "#text p") == [sentence] and texts(page, "#about bdi") == [HOSTILE]
    assert page.title() == path.name and page.locator("img, b").count() == 0
    entry = {"expression": HOSTILE, "count": 1, "accepted": True, "comments": [HOSTILE]}
    entry |= {"forms": [HOSTILE], "form_counts": [1], "type": HOSTILE, "definition": HOSTILE}
    others = [{key: HOSTILE, "per_million": 1} for key in ("collocate", "filler", "subcorpus")]
    records = [entry, record, *({"expression": HOSTILE} | other for other in others)]
    page = opened(export(records, to="html", title=HOSTILE))
    assert texts(page, "article")[0].count(HOSTILE) == 10
    assert page.title() == HOSTILE and page.locator("img").count() == 0


def test_a_text_with_no_hit_gives_a_page(opened, cli, saved):
    exported = cli("export", "--to", "html", "--text", saved("Nothing."), "--allow-empty")
    page = opened(exported.stdout.decode())
    assert texts(page, "#text p") == ["Nothing."] and "No expressions" in texts(page, "header")[0]
    assert not page.is_visible("aside") and not page.is_visible("footer")


def test_only_what_is_in_sight_of_a_long_text_is_laid_out(opened):
    rng = random.Random(0)
    lines = [f"Go on {' '.join(rng.choices(['far', 'and', 'wide'], k=60))}." for _ in range(400)]
    page = opened(export([use(line, "go on", "Go on") for line in lines], to="html"))
    drawn = "(all) => all.filter((p) => p.checkVisibility({contentVisibilityAuto: true})).length"
    page.keyboard.press("p")
    assert texts(page, "#about") == ["go on · 400 of 400"] and is_in_view(page, ".current")
    assert page.locator("#text p").evaluate_all(drawn) <= 100


def test_a_glossary_is_searched_sorted_and_printed(opened):
    records = [
        {"expression": "zu Hause", "count": 3, "accepted": False, "votes": 0, "judges": 2},
        {"expression": "über Nacht", "count": 9, "forms": ["ueber Nacht"], "form_counts": [9]},
        {"expression": "im Nu " + "u" * 80, "count": 20, "example": "Im Nu war es aus."},
    ]
    page = opened(export(records, to="html"), PHONE)
    names = [record["expression"] for record in records]
    assert headwords(page) == names and not scrolls_sideways(page)
    assert "Rejected: 0 of 2 judges said yes." in texts(page, "article")[0]
    assert texts(page, "option") == ["As listed", "A to Z", "By frequency", "By votes"]
    for order, expected in (("name", [2, 1, 0]), ("first", [0, 1, 2]), ("count", [2, 1, 0])):
        page.select_option("#order", order)
        assert headwords(page) == [names[number] for number in expected]
    page.click("h1")
    page.keyboard.press("/")
    for typed in ("UBER", "ueber"):
        page.fill(":focus", typed)
        assert headwords(page) == ["über Nacht"] and texts(page, "#shown") == ["1 of 3 shown"]
    page.emulate_media(media="print")
    assert not page.is_visible("#search") and page.is_visible("text=über Nacht")
    assert style(page, "article", "breakInside") == "avoid"


@pytest.fixture
def books(tmp_path):
    """Two books of 20 words each."""
    path = tmp_path / "books.csv"
    path.write_text(
        "title,year,text\n"
        "Old,1851,The friends shook hands at the gate. Old friends shook hands again. "
        "Shake hands with the man who is here.\n"
        "New,1888,Their friends shook hands in the cold street that night. "
        "The rain fell on the town for a whole week.\n"
    )
    return path


def rows(page):
    return dict(zip(texts(page, "dt"), texts(page, "dd"), strict=True))


def test_entries_are_filled_from_the_corpus(opened, cli, books):
    flags = ["--to", "html", "--text", books, "--inflect", "--language", "en"]
    page = opened(cli("export", *flags, stdin="shake hands\nby heart\n").stdout.decode())
    assert texts(page, "article > .note") == [
        "4 uses · 100,000 per million words · in 2 documents",
        "0 uses",
    ]
    assert rows(page)["Forms"] == "shook hands 3 Shake hands 1"
    assert rows(page)["Spread"].startswith("150,0001850s 50,0001880s")
    assert rows(page)["Collocates"] == "friend 3 the 4"
    assert len(texts(page, ".examples mark")) == 3 and "New, 1888" in texts(page, "cite")


def test_a_glossary_counts_as_its_records_were_counted(opened, books):
    asked = {"inflect": True, "language": "en"}
    measured = list(measure(["shake hands"], books, by="title", **asked))
    voted = [record | {"accepted": True, "count": 99} for record in measured]
    page = opened(export(voted, to="html", text=books, language="en"))
    filled = rows(page)
    assert texts(page, "article > .note")[0].startswith("4 uses")
    assert (
        filled["Spread"].startswith("Old 150,000 New 50,000") and filled["Verdict"] == "Accepted."
    )
    # The same records, written by the commands and joined, need no corpus.
    best = find(["shake hands"], books, best=3, **asked)
    near = measure(["shake hands"], books, collocates=True, **asked)
    held = rows(opened(export([*measured, *best, *near], to="html")))
    assert (held["Spread"], held["Examples"]) == (filled["Spread"], filled["Examples"])
    assert held["Collocates"].startswith("friend 3")


def test_records_are_looked_up_in_the_index_that_they_name(books, tmp_path, caplog):
    with open_corpus(books, CorpusOptions(), None) as corpus:
        folder = shutil.copytree(any_index_of(corpus).folder, tmp_path / "index")
    record = {"expression": "shook hands", "count": 3, "index": str(folder)}
    assert export([record], to="html") == export([record], to="html", text=books)
    assert "4 uses" in export([record], to="html", inflect=True, by="title")
    assert "1 use\n" in export(measure([record], where=["title=New"]), to="html")
    shutil.rmtree(folder)
    page = export([record], to="html")
    assert "3 uses" in page and "Collocates" not in page and "is gone" in caplog.text
    with pytest.raises(UsageError, match="need a corpus"):
        export([record], to="html", inflect=True)


def test_each_slot_has_its_own_fillers(opened, saved):
    text = saved("Day by day, day by day and bit by bit. From head to foot.")
    page = opened(export(["X by X", "from X to Y"], to="html", text=text))
    shown = [rows(page)[name] for name in ("Fillers", "Slot 1", "Slot 2")]
    assert shown == ["day 2 bit 1", "head 1", "foot 1"]


def test_a_table_gives_definitions_and_verdicts(opened, cli):
    table = (
        "expression,definition,accepted,count\nby heart,from memory,False,12\nso far,,yes,many\n"
    )
    page = opened(cli("export", "--to", "html", stdin=table).stdout.decode())
    assert texts(page, "article") == [
        "by heart 12 uses from memory Verdict Rejected.",
        "so far Verdict Accepted.",
    ]


def test_a_glossary_never_replaces_its_corpus(books):
    export(["shake hands"], to="html", text=books)
    with pytest.raises(UsageError, match="one of the inputs"):
        export(["shake hands"], to="html", text=books, out=books, force=True)


def test_too_many_entries_are_refused():
    with pytest.raises(DataError, match="10,001 expressions, and a page holds at most 10,000"):
        export([f"word {number}" for number in range(10_001)], to="html")
