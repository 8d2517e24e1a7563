"""Fails unless the tests against the values from R ran. They skip by themselves where those are absent."""

import sys
from xml.etree import ElementTree

cases = [
    case
    for case in ElementTree.parse(sys.argv[1]).iter("testcase")
    if case.attrib["classname"].endswith("test_reference")
]
skipped = [case.attrib["name"] for case in cases if case.find("skipped") is not None]
if skipped or not cases:
    sys.exit(f"The reference files are present, but their tests did not run: {skipped or 'none was found'}.")
