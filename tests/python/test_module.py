"""The tidemark module, with and without the profiler."""

import json

from profiled import COMMAND, SOURCE, Profiled, named, peak_by_owner

EVERYTHING = """
    import asyncio, ctypes, inspect, weakref
    import tidemark

    malloc = ctypes.CDLL(None).malloc

    @tidemark.zone("load")
    @tidemark.owner("cache")
    def load(size):
        "Keeps a block."
        with tidemark.owner("rows"):
            malloc(size)
        return size

    class Batch:
        pass

    @tidemark.zone("batches")
    def batches():
        try:
            reply = yield Batch()
            yield reply
        except KeyError:
            yield "caught"

    @tidemark.zone("fetch")
    async def fetch():
        await asyncio.sleep(0)
        return 7

    @tidemark.zone("rows")
    async def rows():
        yield await fetch()

    async def gather():
        return await asyncio.gather(fetch(), fetch()) + [row async for row in rows()]

    for _ in range(3):
        assert load(1_000_000) == 1_000_000
        tidemark.counter("loss", 0.5)
        tidemark.step()
    assert (load.__name__, load.__doc__) == ("load", "Keeps a block.")

    source = batches()
    assert weakref.ref(next(source))() is None
    malloc(5_000_000)
    assert (source.send(4), source.throw(KeyError())) == (4, "caught")
    assert inspect.iscoroutinefunction(fetch) and asyncio.run(gather()) == [7, 7, 7]

    try:
        with tidemark.zone("odd \\udc80 \\N{SNOWMAN}"):
            raise ValueError
    except ValueError:
        tidemark.mark("raised")
    print(tidemark.PROFILED)
"""

DECORATED = """
    import asyncio, contextlib, copy, functools, inspect, pickle, types, unittest, unittest.mock
    from tidemark import owner, zone

    class Thing:
        @zone("static")
        @staticmethod
        def static(x):
            return x

        @zone("of the class")
        @classmethod
        def kind(cls):
            return cls

        @zone("cached")
        @functools.lru_cache
        def cached(self):
            return self

        @zone("method")
        def items(self, x):
            yield x

    @zone("outer")
    @owner("inner")
    def generator(x):
        "Yields."
        yield x

    async def coroutine(x):
        pass

    async def stream(x):
        yield x

    thing, raises = Thing(), unittest.TestCase().assertRaises
    assert (thing.static(1), thing.kind(), list(thing.items(2))) == (1, Thing, [2])
    assert thing.cached() is thing.cached() is thing and thing.cached.cache_info().hits == 1
    Thing.cached.cache_clear()
    assert inspect.isgeneratorfunction(generator) and inspect.isgeneratorfunction(thing.items)
    assert (generator.__doc__, str(inspect.signature(generator))) == ("Yields.", "(x)")
    assert pickle.loads(pickle.dumps(generator)) is generator
    with contextlib.contextmanager(generator)(3) as three:
        assert three == 3
    for function in generator, thing.items, zone("c")(coroutine), zone("s")(stream):
        raises(TypeError, function)
    zone("c")(coroutine)(1).close()
    for refused in Thing, property(len):
        raises(TypeError, owner("refused"), refused)

    @zone("unfinished")
    async def unfinished():
        try:
            yield 1
        finally:
            await asyncio.sleep(0)
            closed.append(True)

    @zone("awaitable")
    @types.coroutine
    def awaitable():
        yield
        return 5

    @types.coroutine
    @zone("made awaitable")
    def made_awaitable():
        yield
        return 6

    class Layers(list):
        def __call__(self, x):
            return x

    class Holder:
        callback = zone("bound")(Layers().__call__)

    layers = zone("layers")(Layers("ab"))
    assert (len(layers), layers[1], list(layers), layers(4)) == (2, "b", ["a", "b"], 4)
    assert repr(layers) == "['a', 'b']" and generator and Holder().callback(1) == 1
    raises(TypeError, len, generator)
    assert layers == ["a", "b"] and "append" in dir(layers) and {generator: 1}[generator] == 1

    class Model:
        def forward(self):
            return self

    model = Model()
    model.forward = zone("forward")(model.forward)
    for twin in copy.deepcopy(model), pickle.loads(pickle.dumps(model)):
        assert twin.forward() is twin

    async def leave_unfinished():
        asyncio.get_running_loop().set_exception_handler(lambda _, error: closed.append(error))
        assert (await anext(source), await awaitable(), await made_awaitable()) == (1, 5, 6)

    closed, source = [], unfinished()
    asyncio.run(leave_unfinished())
    assert closed == [True], closed
    with unittest.mock.patch.object(generator, "extra", 1, create=True):
        assert generator.extra == 1
    assert not hasattr(generator, "extra")
"""


class Module(Profiled):
    def test_a_decorator_behaves_alike_profiled_or_not(self):
        self.start(self.python, self.write("program.py", DECORATED), PYTHONPATH=SOURCE)
        zones = self.profile_text(DECORATED)["zones"]
        self.assertNotIn("never awaited", self.done.stderr)
        for zone, count in ("static", 1), ("of the class", 1), ("cached", 2), ("outer", 2):
            self.assertEqual(named(zones, zone)["count"], count)

    def test_everything_lands_in_the_capture(self):
        report = self.profile_text(EVERYTHING)
        self.assertEqual(self.done.stdout, "True\n")
        zones = report["zones"]
        self.assertEqual(named(zones, "load")["count"], 3)
        self.assertAlmostEqual(named(zones, "load")["allocated_bytes"], 3_000_000, delta=50_000)
        self.assertLess(named(zones, "batches")["allocated_bytes"], 5_000_000)
        self.assertEqual(named(zones, "fetch")["count"], 6)
        self.assertEqual(named(zones, "odd \\udc80 \N{SNOWMAN}")["count"], 1)
        self.assertEqual((report["events"]["steps"], report["events"]["marks"]), (3, 1))
        self.start(COMMAND, "export", self.capture, "--format", "jsonl", "-o", "events.jsonl")
        events = map(json.loads, (self.folder / "events.jsonl").read_text().splitlines())
        self.assertEqual([e["value"] for e in events if e.get("name") == "loss"], [0.5] * 3)
        self.assertEqual(peak_by_owner(report)["cache/rows"], 3_000_000)

    def test_it_does_nothing_when_not_profiled(self):
        program = self.write("program.py", EVERYTHING)
        self.assertEqual(self.start(self.python, program, PYTHONPATH=SOURCE).stdout, "False\n")
        check = """
            import sys, tidemark
            assert tidemark.zone("x")(len) is len
            tidemark.counter("never converted", object())
            tidemark.torch.watch(None, None).stop()
            assert "torch" not in sys.modules
        """
        self.start(self.python, self.write("check.py", check), PYTHONPATH=SOURCE)

    def test_its_own_frames_are_no_headline(self):
        self.profile_text("""
            import ctypes, tidemark
            for _ in range(1000): tidemark.zone("leaky")(ctypes.CDLL(None).malloc)(1000)
        """)
        self.assertIn("(program.py:3)", self.done.stderr)

    def test_a_users_own_copy_wins(self):
        self.write("user/tidemark/__init__.py", "from .part import mine")
        self.write("user/tidemark/part.py", "mine = 'mine'")
        # As site-packages is, the folder is behind PYTHONPATH.
        self.profile_text("""
            import sys
            sys.path.append("user")
            before = list(sys.path)
            from tidemark import mine
            assert sys.path == before
        """)

    def test_a_folder_of_that_name_is_no_copy(self):
        self.write("tidemark/README", "")
        self.profile_text("import tidemark.torch; assert tidemark.PROFILED")

    def test_the_path_gains_one_entry_with_nothing_else_in_it(self):
        script = (
            "import pkgutil, sys; print(sys.path); print({m.name for m in pkgutil.iter_modules()})"
        )
        for variables in ({}, {"PYTHONPATH": ""}, {"PYTHONPATH": "/first:/second"}):
            plain = self.start(self.python, "-c", script, **variables)
            self.profile("-c", script, **variables)
            path, modules = map(eval, plain.stdout.splitlines())
            new_path, new_modules = map(eval, self.done.stdout.splitlines())
            self.assertEqual([entry for entry in new_path if "under_run" not in entry], path)
            self.assertEqual(new_modules, modules | {"tidemark"})

    def test_an_installation_has_it_too(self):
        build = self.folder.joinpath(COMMAND).parents[1]
        prefix = ("--component", "tidemark", "--prefix", self.folder / "prefix")
        self.start("cmake", "--install", build / "packaging", *prefix)
        command = self.folder / "prefix/bin/tidemark"
        script = "import tidemark; print(tidemark.__file__)"
        found = self.start(command, "run", "--", self.python, "-c", script).stdout
        self.assertTrue(found.startswith(str(self.folder / "prefix")), found)
