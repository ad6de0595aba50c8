"""Files whose text marks the cursor with ‸, and the places that a test expects with «»."""

import re

from clcheck.server.workspace import Workspace


class Marked:
    def __init__(self, project, files):
        files = {"a.cl": files} if isinstance(files, str) else files
        self.places = set()
        self.texts = {name: re.sub("[‸«»]", "", text) for name, text in files.items()}
        for name, text in files.items():
            for match in re.finditer("[‸«]", text):
                before = re.sub("[‸«»]", "", text[: match.start()])
                place = (name, before.count("\n") + 1, len(before.rpartition("\n")[2]) + 1)
                if match[0] == "‸":
                    self.cursor = place
                else:
                    self.places.add(place)
        project.write(self.texts)
        self.workspace = Workspace()
        self.workspace.edit(self.cursor[0], self.texts[self.cursor[0]])

    def ask(self, question, *arguments, **more):
        return question(self.workspace, *self.cursor, *arguments, **more)

    def expect(self, spans):
        assert {span[:3] for span in spans} == self.places
