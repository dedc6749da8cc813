"""check_links.py FOLDER: prints each link of the manual in FOLDER that leads to no file or heading in it."""

import re
import sys
from pathlib import Path


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), flags=re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def leads_somewhere(root, page, link):
    path, _, anchor = link.partition("#")
    target = (page.parent / path).resolve() if path else page
    return target.is_relative_to(root) and target.exists() and (not anchor or anchor in anchors(target))


root = Path(sys.argv[1]).resolve()
dead = [
    f"{page.relative_to(root)}: {link}"
    for page in [root / "README.md", *root.glob("docs/**/*.md"), *root.glob("testcases/**/*.md")]
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page))
    if not leads_somewhere(root, page, link)
]
sys.exit("\n".join(dead) or 0)
