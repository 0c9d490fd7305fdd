"""What a viewer sees, read from the page."""

# For each box: its title, and the text and the style of each sprite inside it, from the top and from right to left.
BOXES = """({shadowRoot}) => [...shadowRoot.querySelectorAll(".node")].map(node => {
    const box = node.getBBox();
    const inside = [...shadowRoot.querySelectorAll("#sprites text")].map(text => [text.getBBox(), text])
        .filter(([{x, width}]) => x + width / 2 > box.x && x + width / 2 < box.x + box.width)
        .filter(([{y}]) => y > box.y && y < box.y + box.height)
        .sort(([a], [b]) => a.y - b.y || b.x - a.x);
    const title = node.querySelector("text").textContent.replace(/ ×[\\d,]+$/, "");
    return [title, inside.map(([, t]) => [t.textContent, t.parentNode.dataset.style])];
})"""

# The picture's smallest text in pixels, whether all of the picture is in the view, and the texts that leave their box.
LEGIBILITY = """async ({shadowRoot: root}) => {
    await new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)));
    const edges = part => part.getBoundingClientRect();
    const holds = (outer, inner) => inner.left >= outer.left - 1 && inner.right <= outer.right + 1
        && inner.top >= outer.top - 1 && inner.bottom <= outer.bottom + 1;
    const texts = [...root.querySelectorAll("#stage text")], view = edges(root.querySelector("#view"));
    const inBoxes = root.querySelectorAll(".node text, :is([data-style=note], [data-style=count]) text");
    const outlines = [...root.querySelectorAll("#diagram .node > :is(path, rect)")].map(edges);
    return {
        smallest: Math.min(...texts.map(text => text.getAttribute("font-size") * text.getScreenCTM().a)),
        isWhole: [...root.querySelectorAll("#diagram > *")].every(part => holds(view, edges(part))),
        overflowing: [...inBoxes].filter(text => !outlines.some(box => holds(box, edges(text))))
            .map(text => text.textContent),
    };
}"""


def legibility(element):
    return element.evaluate(LEGIBILITY)


def titles(page):
    """The whole title of each box, which may take several lines."""
    lines = "nodes => nodes.map(node => [...node.querySelectorAll('text[font-weight]')].map(t => t.textContent))"
    return ["".join(each) for each in page.locator("#diagram .node").evaluate_all(lines)]


def host(page):
    return page.locator(".rabbitsim-player").first


def boxes(page):
    return host(page).evaluate(BOXES)


def texts_in(page, title, style=None):
    sprites = [sprite for name, inside in boxes(page) if name == title for sprite in inside]
    return [text for text, own in sprites if style in (None, own)]


def step_of(player):
    return int(player.locator("#timeline").get_attribute("aria-valuenow"))


def press(page, *keys):
    for key in keys:
        page.locator("#player").press(key)


def caption(page):
    return page.locator("#caption").inner_text()


def go_to(page, words):
    """The first step whose caption has these words."""
    host(page).evaluate(
        """({player: {tape, transport}}, words) => {
            const step = [...tape.begins.keys()].find(each => tape.caption(each).text.includes(words));
            if (step === undefined) throw new Error(`no caption has ${words}`);
            transport.seek(step);
        }""",
        words,
    )
