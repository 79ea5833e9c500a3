"""The part of the SDK that runs only inside a component, where componentize-py provides `wit_world`.

The tool imports the handlers once, at build time, and every instance starts from a snapshot of the result.
"""

import sys

# The build must not leave bytecode among the author's sources.
sys.dont_write_bytecode = True
