"""The ways in which a function can read a plain value, each with an edit to that value."""

PRELUDE = """
class Box:
    def __init__(self, **attributes):
        vars(self).update(attributes)
def through(value):
    return value
"""

ENUM = "E = enum.{}('E', 'A B'); E.A.k, E.B.k = 1, 5; b = E.B\nf = lambda x: x * {}"
ENCODER = "import json; m = Box(a=1)\nclass J(json.JSONEncoder): pass\n"
ENCODER += "def make(m): return lambda self, value: m.a\nJ.default = make(m); j = J()\n"

# Each is a script that defines `f(x)`, and a statement that changes what it gives.
CASES = {
    "attribute": ("m = Box(a=1.0)\nf = lambda x: x * m.a", "m.a = 2.0"),
    "attribute of what a call returns": ("m = Box(a=1)\nf = lambda x: x * through(m).a", "m.a = 2"),
    "sign of zero": ("m = Box(a=0.0)\nf = lambda x: jnp.copysign(x, m.a)", "m.a = -0.0"),
    "1 and True": ("m = Box(a=1)\nf = lambda x: x + (m.a is True)", "m.a = True"),
    "inside a tuple": ("m = Box(a=(1, (2,)))\nf = lambda x: x * m.a[1][0]", "m.a = (1, (3,))"),
    "slot": ("class S: __slots__ = 'a',\nm = S(); m.a = 1\nf = lambda x: x * m.a", "m.a = 2"),
    "unset slot": (
        "class S: __slots__ = 'a',\nm = S()\nf = lambda x: x + hasattr(m, 'a')",
        "m.a = 2",
    ),
    "absent": ("m = Box()\nf = lambda x: x * getattr(m, 'a', 1)", "m.a = 2"),
    "absent in the class": (
        "m = Box()\nf = lambda x: x * getattr(through(m), 'a', 1)",
        "Box.a = 2",
    ),
    "deleted": ("m = Box(a=2)\nf = lambda x: x * getattr(m, 'a', 1)", "del m.a"),
    "absent, and caught by a caller": (
        "m = Box()\ndef g(m): return m.a\ndef f(x):\n try: return x * g(m)\n except: return x",
        "m.a = 2",
    ),
    "absent behind a property": (
        "class C:\n p = property(lambda self: through(self).a)\nm = C()\n"
        "f = lambda x: x + hasattr(m, 'p')",
        "m.a = 2",
    ),
    "hides the class's": ("Box.a = 1; m = Box()\nf = lambda x: x * m.a", "m.a = 2"),
    "base class": ("Box.a = 1\nclass C(Box): pass\nm = C()\nf = lambda x: x * m.a", "C.a = 2"),
    "type(m)": ("Box.a = 1; m = Box(a=5)\nf = lambda x: x * type(through(m)).a", "Box.a = 2"),
    "class of an object": (
        "class C(Box): pass\nm = Box()\nf = lambda x: x + isinstance(m, C)",
        "m.__class__ = C",
    ),
    "method": ("Box.g = lambda s: 1; m = Box()\nf = lambda x: x * m.g()", "Box.g = lambda s: 2"),
    "hook": ("Box.g = lambda s: 1; m = Box()\nf = lambda x: x * m.g()", "m.g = lambda: 2"),
    "super": (
        "class A:\n def g(self): return self.a\nclass B(A):\n def g(self): return super().g()\n"
        "m = B(); m.a = 1\nf = lambda x: x * m.g()",
        "A.g = lambda self: 3",
    ),
    "property": ("Box.p = property(lambda s: s.a); m = Box(a=1)\nf = lambda x: x * m.p", "m.a = 2"),
    "classmethod": (
        "Box.a = 1; Box.g = classmethod(lambda c: c.a)\nf = lambda x: x * Box.g()",
        "Box.a = 2",
    ),
    "staticmethod": (
        "K = 1; Box.g = staticmethod(lambda: K); m = Box()\nf = lambda x: x * m.g()",
        "K = 2",
    ),
    "cached_property": (
        "class C:\n @functools.cached_property\n def p(self): return self.a\n"
        "m = C(); m.a = 1\nf = lambda x: x * m.p",
        "m.a = 2; del m.p",
    ),
    "descriptor": (
        "class D:\n def __get__(self, obj, cls): return obj.a\n"
        "Box.d = D(); m = Box(a=1)\nf = lambda x: x * m.d",
        "m.a = 2",
    ),
    "__getattr__": (
        "class P:\n def __getattr__(self, name): return getattr(inner, name)\n"
        "inner = Box(a=1); m = P()\nf = lambda x: x * m.a",
        "inner.a = 2",
    ),
    "__getattribute__": (
        "class P(Box):\n def __getattribute__(self, name):\n"
        "  return object.__getattribute__(self, 'b' if name == 'a' else name)\n"
        "m = P(b=1)\nf = lambda x: x * m.a",
        "m.b = 2",
    ),
    "operator": (
        "Box.__rmul__ = lambda s, x: x * s.a; m = Box(a=1)\nf = lambda x: x + 2 * m",
        "m.a = 2",
    ),
    "with": (
        "Box.__enter__ = lambda s: s.a; Box.__exit__ = lambda *_: None; m = Box(a=1)\n"
        "def f(x):\n with m as a: return x * a",
        "m.a = 2",
    ),
    "equality": (
        "C = dataclasses.make_dataclass('C', ['a']); m, n = C(1), C(1)\nf = lambda x: x + (m == n)",
        "m.a = 2",
    ),
    "text": (
        "Box.__repr__ = lambda s: s.a; m = Box(a='a')\nf = lambda x: x * len(f'{m}')",
        "m.a = 'ab'",
    ),
    "identity": ("m, n = Box(), Box()\nf = lambda x: x + (m is n)", "n = m"),
    "identity of lists": ("m, n = [], []\nf = lambda x: x + (m is n)", "n = m"),
    "address": ("m = Box(); t = {id(m): 2}\nf = lambda x: x * t.get(id(m), 1)", "n, m = m, Box()"),
    "computed name": ("m = Box(a0=1)\nf = lambda x, i=0: x * getattr(m, f'a{i}')", "m.a0 = 2"),
    "names in a loop": (
        "ms = [Box(a=1), Box(a=1, b=1)]\n"
        "f = lambda x: x * sum([getattr(m, k, 0) for m in ms for k in 'ab'])",
        "ms[0].b = 2",
    ),
    "name of a part": (
        "m = Box(p=Box(a=1))\ndef f(x, m=m, k='a'): return x * getattr(m.p, k)",
        "m.p.a = 2",
    ),
    "name behind a property": (
        "Box.q = property(lambda s: s.p); m = Box(p=Box(a=1))\n"
        "def f(x, m=m, k='a'): return x * getattr(m.q, k)",
        "m.p.a = 2",
    ),
    "vars": ("m = Box(a=1)\ndef f(x, m=m): return x * sum(vars(m).values())", "m.b = 2"),
    "__dict__": ("m = Box(a=1)\nf = lambda x: x * through(m).__dict__['a']", "m.a = 2"),
    "__dict__ in a loop": (
        "ms = [Box(a=1), Box()]\ndef f(x):\n for m in ms: x += len(m.__dict__)\n return x",
        "ms[0].b = 2",
    ),
    "attrgetter": ("m = Box(a=1); g = operator.attrgetter('a')\nf = lambda x: x * g(m)", "m.a = 2"),
    "format": ("m = Box(a=Box(b=1))\nf = lambda x: x * int('{0.a.b:d}'.format(m))", "m.a.b = 2"),
    "a kept template": (
        "m = Box(a=1, text='{ms[0].a}')\nf = lambda x: x * int(m.text.format(ms=[m]))",
        "m.a = 2",
    ),
    "a sparse matrix of SciPy's": (
        "from scipy import sparse; m = sparse.csr_matrix(np.eye(2))\n"
        "f = lambda x: x * float(m.sum())",
        "m.data[0] = 5",
    ),
    "a distribution of SciPy's": (
        "from scipy import stats; m = stats.norm(loc=1)\nf = lambda x: x * float(m.mean())",
        "m.kwds['loc'] = 5",
    ),
    "a sparse matrix of JAX's": (
        "from jax.experimental import sparse; m = sparse.BCOO.fromdense(jnp.eye(2))\n"
        "f = lambda x: x * m.todense().sum()",
        "m.data = 2 * m.data",
    ),
    "asdict": (
        "C = dataclasses.make_dataclass('C', ['a']); m = C(C(1))\n"
        "f = lambda x: x * dataclasses.asdict(m)['a']['a']",
        "m.a.a = 2",
    ),
    "copy": (
        "m = Box(a=[1])\nf = lambda x: x * sum(*vars(copy.deepcopy(m)).values())",
        "m.a[0] = 2",
    ),
    "match": (
        "m = Box(a=1)\ndef f(x):\n match m:\n  case Box(a=1): return x\n return -x",
        "m.a = 2",
    ),
    "match by position": (
        "Box.__match_args__ = 'a',; m = Box(a=1)\n"
        "def f(x):\n match m:\n  case Box(1): return x\n return -x",
        "m.a = 2",
    ),
    "attribute of a transformed function": (
        "m = Box(a=1); g = jc.jit(lambda x: x * m.a); h = jax.jit(through)\n"
        "f = lambda x: h(g(x)) * hasattr(through(g), 'lower') * len(getattr(h, '__module__', ''))",
        "m.a = 2",
    ),
    "pytree": (
        "C = jc.util.register_dataclass(dataclasses.make_dataclass('C', ['a'])); m = C(1.0)\n"
        "f = lambda x: x * jax.tree_util.tree_leaves(m)[0]",
        "m.a = 2.0",
    ),
    "item": ("m = [1, 1]\nf = lambda x: x * m[-1]", "m.append(2)"),
    "length": ("m = [1]\nf = lambda x: x * len(m)", "m.append(1)"),
    "long list": ("m = [1] * 5000\nf = lambda x: x * sum(m)", "m[4321] = 2"),
    "many objects": (
        "m = [Box(a=1) for _ in range(2500)]\nf = lambda x: x * sum(b.a for b in m)",
        "m[-1].a = 2",
    ),
    "order": ("m = dict(a=1, b=2)\nf = lambda x: x * [*m.values()][0]", "m['a'] = m.pop('a')"),
    "in": ("m = {}\nf = lambda x: x + ('a' in m)", "m['a'] = 0"),
    "in __dict__": ("m = Box()\nf = lambda x: x + ('a' in vars(m))", "m.a = 0"),
    "absent key": ("m = {}\nf = lambda x: x * m.get('a', 1)", "m['a'] = 2"),
    "key": ("k = Box(a=1); m = {k: 0}\nf = lambda x: x * [*m][0].a", "k.a = 2"),
    "awkward key": (
        "m = {'\\'\"\\n{x}': 1}\nf = lambda x: x * sum(map(len, m)) * [*m.values()][0]",
        "m['a'] = 2",
    ),
    "awkward name": (
        "m = Box(**{'a b{\\'': [1]})\nf = lambda x: x * getattr(m, 'a b{\\'')[0]",
        "vars(m)['a b{\\''] = [2]",
    ),
    "set": ("m = {1}\nf = lambda x: x + (2 in m)", "m.add(2)"),
    "deque": ("m = collections.deque([1, 2])\nf = lambda x: x * m[0]", "m.rotate()"),
    "OrderedDict": (
        "m = collections.OrderedDict({1: 0, 2: 0})\nf = lambda x: x * [*m][0]",
        "m.move_to_end(1)",
    ),
    "defaultdict": ("m = collections.defaultdict(int)\nf = lambda x: x + m['a']", "m['a'] = 2"),
    "UserDict": ("m = collections.UserDict(a=1)\nf = lambda x: x * m['a']", "m['a'] = 2"),
    "ChainMap": (
        "d = {}; m = collections.ChainMap(d, {'a': 1})\nf = lambda x: x * m['a']",
        "d['a'] = 2",
    ),
    "view": ("d = {'a': 1}; m = d.items()\nf = lambda x: x * dict(m)['a']", "d['a'] = 2"),
    "bound get": ("d = {'a': 1}; g = d.get\nf = lambda x: x * g('a')", "d['a'] = 2"),
    "namedtuple": (
        "m = collections.namedtuple('N', 'a')([1])\nf = lambda x: x * m.a[0]",
        "m.a[0] = 2",
    ),
    "bytearray": ("m = bytearray([1])\nf = lambda x: x * m[0]", "m[0] = 2"),
    "Namespace": ("m = argparse.Namespace(a=1)\nf = lambda x: x * through(m).a", "m.a = 2"),
    "enum": ("E = enum.Enum('E', 'A B'); m = Box(a=E.A)\nf = lambda x: x * m.a.value", "m.a = E.B"),
    "dtype": (
        "m = Box(a=jnp.float32)\nf = lambda x: x + jnp.dtype(m.a).itemsize",
        "m.a = jnp.float16",
    ),
    "NumPy in place": ("m = np.ones(1000, 'f')\nf = lambda x: (x * m).sum()", "m[-1] = 9"),
    "large NumPy": ("m = np.ones(99_999, 'f')\nf = lambda x: (x * m)[0]", "m = 2 * m"),
    "large NumPy for None": ("m = np.ones(99_999, 'f')\nf = lambda x: x + (m is None)", "m = None"),
    "JAX array": ("m = jnp.ones(2)\nf = lambda x: x * m.sum()", "m = 2 * m"),
    "objects in NumPy": ("m = np.array([Box(a=1)])\nf = lambda x: x * m[0].a", "m[0] = Box(a=2)"),
    "global of a helper": ("K = 1\ndef g(): return K\nf = lambda x: x * g()", "K = 2"),
    "hidden builtin": ("f = lambda x: x * abs(-1)", "abs = lambda n: n"),
    "globals()": ("K = 1\nf = lambda x: x * globals()['K']", "K = 2"),
    "code": ("def g(): return 1\nf = lambda x: x * g()", "g.__code__ = (lambda: 2).__code__"),
    "default": ("def g(a=1): return a\nf = lambda x: x * g()", "g.__defaults__ = (2,)"),
    "keyword default": (
        "def g(*, a=1): return a\nf = lambda x: x * g()",
        "g.__kwdefaults__['a'] = 2",
    ),
    "function's attribute": ("def g(): pass\ng.a = 1\nf = lambda x: x * g.a", "g.a = 2"),
    "cell": (
        "def make(a):\n"
        " def put(b):\n  nonlocal a; a = b\n return put, lambda x: (lambda: x * a)()\n"
        "put, f = make(1)",
        "put(2)",
    ),
    "partial": (
        "g = functools.partial(lambda a: a, a=1)\nf = lambda x: x * g()",
        "g.keywords['a'] = 2",
    ),
    "generator": ("m = Box(a=1)\ndef g(): yield m.a\nf = lambda x: x * next(g())", "m.a = 2"),
    "contextmanager": (
        "K = 1\n"
        "@contextlib.contextmanager\ndef g(): yield K\ndef f(x):\n with g() as k: return x * k",
        "K = 2",
    ),
    "singledispatch": (
        "g = functools.singledispatch(lambda a: 1)\nf = lambda x: x * g(0)",
        "g.register(int, lambda a: 2)",
    ),
    "cached object": (
        "g = functools.cache(lambda: Box(a=1))\nf = lambda x: x * g().a",
        "g().a = 2",
    ),
    "cached dict": (
        "g = functools.lru_cache(lambda k: {'a': 1})\nf = lambda x: x * g(5)['a']",
        "g(5)['a'] = 2",
    ),
    "shape": (
        "m = Box(shape=(1,), dtype=np.dtype('f'))\n"
        "f = lambda x: x * np.size(np.empty(np.shape(m)))",
        "m.shape = (2,)",
    ),
    "temporary": (
        "class T:\n def __init__(self, m): self.m = m\n def g(self): return self.m.a\n"
        "m = Box(a=1)\nf = lambda x: x * T(m).g()",
        "m.a = 2",
    ),
    "set and restored": (
        "c, m = Box(now=None), Box(a=1)\ndef g(): return c.now.a\n"
        "def f(x):\n c.now = m\n try: return x * g()\n finally: c.now = None",
        "m.a = 2",
    ),
    "stack": (
        "s, m = [], Box(a=1)\ndef f(x):\n s.append(m); y = x * s[-1].a; s.pop()\n return y",
        "m.a = 2",
    ),
    "either": ("m, n = Box(a=1), Box(a=1)\nf = lambda x: x * (m if n else n).a", "m.a = 2"),
    "module": ("settings.a = 1\nf = lambda x: x * settings.a", "settings.a = 2"),
    "import": (
        "settings.a = 1\ndef f(x):\n from settings import a\n return x * a",
        "settings.a = 2",
    ),
    "sys.modules": (
        "settings.a = 1\nf = lambda x: x * sys.modules['settings'].a",
        "settings.a = 2",
    ),
    "environment": ("f = lambda x: x * int(os.environ['GAIN'])", "os.environ['GAIN'] = '2'"),
    "context variable": ("v = contextvars.ContextVar('v')\nf = lambda x: x * v.get(1)", "v.set(2)"),
    "thread-local": ("m = threading.local()\nf = lambda x: x * getattr(m, 'a', 1)", "m.a = 2"),
    "weak reference": ("m = Box(a=1); r = weakref.ref(m)\nf = lambda x: x * r().a", "m.a = 2"),
    "proxy": ("m = Box(a=1); r = weakref.proxy(m)\nf = lambda x: x * r.a", "m.a = 2"),
    "another thread": (
        "K = 1\ndef g(): return K\ndef f(x):\n"
        " with concurrent.futures.ThreadPoolExecutor() as pool: return x * pool.submit(g).result()",
        "K = 2",
    ),
    "text of a SimpleNamespace": (
        "m = types.SimpleNamespace(a=1)\nf = lambda x: x * len(f'{m}')",
        "m.a = 100",
    ),
    "equality of SimpleNamespaces": (
        "m, n = types.SimpleNamespace(a=1), types.SimpleNamespace(a=1)\nf = lambda x: x + (m == n)",
        "n.a = 2",
    ),
    "protocol": (
        "@typing.runtime_checkable\nclass P(typing.Protocol):\n a: int\n"
        "m = Box()\nf = lambda x: x + isinstance(m, P)",
        "m.a = 1",
    ),
    "gains __call__": ("m = Box()\nf = lambda x: x + callable(m)", "Box.__call__ = through"),
    "gains __bool__": ("m = Box()\nf = lambda x: x + bool(m)", "Box.__bool__ = lambda s: False"),
    "gains __len__": ("m = Box()\nf = lambda x: x if m else -x", "Box.__len__ = lambda s: 0"),
    "gains __getattr__": (
        "m = Box()\nf = lambda x: x * getattr(m, 'a', 1)",
        "Box.__getattr__ = lambda s, name: 2 if name == 'a' else object.__getattribute__(s, name)",
    ),
    "gains __init__": (
        "class C:\n a = 1\nf = lambda x: x * C().a",
        "C.__init__ = lambda s: setattr(s, 'a', 2)",
    ),
    "override under super": (
        "class A:\n def g(self): return 1\nclass B(A): pass\n"
        "class C(B):\n def g(self): return super().g()\nm = C()\nf = lambda x: x * m.g()",
        "B.g = lambda self: 3",
    ),
    "function's name": ("def g(): pass\nf = lambda x: x * len(g.__name__)", "g.__name__ = 'gg'"),
    "class's name": ("f = lambda x: x * len(Box.__name__)", "Box.__name__ = 'Crate'"),
    "signature": (
        "def g(a=1): pass\nf = lambda x: x * inspect.signature(g).parameters['a'].default",
        "g.__defaults__ = (2,)",
    ),
    "getattr_static": ("m = Box(a=1)\nf = lambda x: x * inspect.getattr_static(m, 'a')", "m.a = 2"),
    "attribute of a NumPy array": (
        "class A(np.ndarray): pass\nm = np.ones(2).view(A); m.unit = 1\nf = lambda x: x * m.unit",
        "m.unit = 2",
    ),
    "inside an attribute of a NumPy array": (
        "class A(np.ndarray): pass\nm = np.ones(2).view(A); m.u = [1]\nf = lambda x: x * m.u[0]",
        "m.u[0] = 2",
    ),
    "class of a NumPy array": (
        "class A(np.ndarray): u = 1\nm = np.ones(2).view(A)\nf = lambda x: x * through(m).u",
        "A.u = 2",
    ),
    "numbers in a subclass of NumPy's array": (
        "class A(np.ndarray): pass\nm = np.ones(2).view(A)\nf = lambda x: x * float(m[0])",
        "m[0] = 2",
    ),
    "mask of an array": (
        "m = np.ma.array([1.0, 2.0], mask=[0, 0])\nf = lambda x: x * float(m.sum())",
        "m.mask[0] = True",
    ),
    "NumPy record": ("m = np.ones(1, [('a', 'f')])[0]\nf = lambda x: x * m['a']", "m['a'] = 2"),
    "inside an enum": (
        "E = enum.Enum('E', {'A': [1]})\nf = lambda x: x * E.A.value[0]",
        "E.A.value[0] = 2",
    ),
    "enum by value": (ENUM.format("Enum", "E(1).k"), "E.A.k = 2"),
    "enum by name": (ENUM.format("IntEnum", "E['A'].k"), "E.A.k = 2"),
    "enum in a loop": (ENUM.format("Enum", "sum(m.k for m in E)"), "E.A.k = 2"),
    "enum's table": (ENUM.format("Enum", "E.__members__['A'].k"), "E.A.k = 2"),
    "enum by another member": (ENUM.format("Enum", "type(b)(1).k"), "E.A.k = 2"),
    "flag by an operator": (ENUM.format("Flag", "(~b).k"), "E.A.k = 2"),
    "enum's fallback": (
        "E = enum.Enum('E', 'A B'); E._missing_ = lambda _: E.A\nf = lambda x: x * E(0).value",
        "E._missing_ = lambda _: E.B",
    ),
    "method that a base calls": (ENCODER + "f = lambda x: x * int(j.encode(1j))", "m.a = 2"),
    "method that a base calls, in an object that the function makes": (
        ENCODER + "f = lambda x: x * int(json.dumps(1j, cls=J))",
        "m.a = 2",
    ),
    "method of a base comes to be overridden": (
        "import string\nclass F(string.Formatter): pass\n"
        "m = F()\nf = lambda x: x * int(m.format('{}', 1))",
        "F.get_value = lambda *_: 2",
    ),
    "method that a base finds by a computed name": (
        "import ast\nclass V(ast.NodeVisitor):\n def visit_Pass(self, node): return 1\n"
        "v = V()\nf = lambda x: x * v.visit(ast.Pass())",
        "V.visit_Pass = lambda *_: 2",
    ),
    "class attribute that a base reads": (
        "import textwrap\nclass W(textwrap.TextWrapper): unicode_whitespace_trans = {}\n"
        "f = lambda x: x * len(W().fill('a.b'))",
        "W.unicode_whitespace_trans[ord('.')] = '...'",
    ),
    "class behind an alias": (
        "class G(typing.Generic[typing.TypeVar('T')]): a = 1\nA = G[int]\nf = lambda x: x * A().a",
        "G.a = 2",
    ),
    "argument of an alias": (
        "Box.a = 1; A = list[Box]\nf = lambda x: x * A.__args__[0].a",
        "Box.a = 2",
    ),
    "annotation": (
        "m = Box(a=1); A = typing.Annotated[int, m]\nf = lambda x: x * typing.get_args(A)[1].a",
        "m.a = 2",
    ),
    "metadata of a field": (
        "m = {'k': 1}; D = dataclasses.make_dataclass('D', [('a', int, "
        "dataclasses.field(metadata=m))])\n"
        "f = lambda x: x * dataclasses.fields(D)[0].metadata['k']",
        "m['k'] = 2",
    ),
    "default of a field": (
        "D = dataclasses.make_dataclass('D', [('a', int, 1)]); m = D()\n"
        "f = lambda x: x * dataclasses.fields(m)[0].default",
        "dataclasses.fields(D)[0].default = 2",
    ),
    "bound arguments": (
        "m = inspect.signature(through).bind(1)\nf = lambda x: x * m.arguments['value']",
        "m.arguments['value'] = 2",
    ),
    "an error's arguments": ("m = ValueError(1)\nf = lambda x: x * m.args[0]", "m.args = (2,)"),
    "a deque's limit": (
        "m = collections.deque(maxlen=1)\nf = lambda x: x * m.maxlen",
        "m = collections.deque(maxlen=2)",
    ),
    "ctypes": ("import ctypes; m = ctypes.c_int(1)\nf = lambda x: x * m.value", "m.value = 2"),
    "bound __len__": ("d = {'a': 1}; g = d.__len__\nf = lambda x: x * g()", "d['b'] = 2"),
    "cleared cache": (
        "K = 1; g = functools.cache(lambda: K); g()\nf = lambda x: x * g()",
        "K = 2; g.cache_clear()",
    ),
    "refilled cache": (
        "K = 1; g = functools.lru_cache(lambda k: K); g(5)\nf = lambda x: x * g(5)",
        "K = 2; g.cache_clear(); g(5)",
    ),
    "full cache that lost the result": (
        "K = 1; g = functools.lru_cache(1)(lambda k: K); g(5)\nf = lambda x: x * g(5)",
        "K = 2; g(6)",
    ),
    "cache that was out of date": (
        "K = 1; g = functools.lru_cache(2)(lambda *k: K); g(5, 0); K = 2\n"
        "f = lambda x: x * g(5, 0)",
        "g(6), g(7)",
    ),
    "cache that the trace filled": (
        "K = 1; g = functools.cache(lambda k: K)\nf = lambda x: x * g(5)",
        "K = 2; g.cache_clear(); g(5); K = 1",
    ),
    "patched JAX": ("f = lambda x: jnp.arctan(x)", "patch(jnp, 'arctan', jnp.cos)"),
    "patched part of JAX": ("f = lambda x: jax.nn.elu(x)", "patch(jax.nn, 'elu', jnp.cos)"),
    "patched constant": ("f = lambda x: x * np.euler_gamma", "patch(np, 'euler_gamma', 3.0)"),
    "patched module that is passed on": (
        "g = lambda xp, x: xp.arctan(x)\nf = lambda x: g(jnp, x)",
        "patch(jnp, 'arctan', jnp.cos)",
    ),
    "patched module in an attribute": (
        "m = Box(xp=jnp)\ndef f(x):\n xp = m.xp\n return (lambda: xp.arctan(x))()",
        "patch(jnp, 'arctan', jnp.cos)",
    ),
    "patched name that is computed": (
        "m = Box(name='elu')\nf = lambda x: getattr(jax.nn, m.name)(x)",
        "patch(jax.nn, 'elu', jnp.cos)",
    ),
    "patched name of a module in a variable": (
        "def f(x, nn=jax.nn, name='elu'): return getattr(nn, name)(x)",
        "patch(jax.nn, 'elu', jnp.cos)",
    ),
    "name that JAX gains": (
        "f = lambda x: x + hasattr(jax.nn, 'novel')",
        "patch(jax.nn, 'novel', 1)",
    ),
    "inside a patch": (
        "m = Box(a=1); patch(jax.nn, 'elu', lambda x, m=m: x * m.a)\nf = lambda x: jax.nn.elu(x)",
        "m.a = 2",
    ),
    "builtin": (
        "import builtins; patch(builtins, 'GAIN', [1])\nf = lambda x: x * GAIN[0]",
        "GAIN[0] = 2",
    ),
    "command line": (
        "patch(sys, 'argv', ['a'])\nf = lambda x: x * len(sys.argv)",
        "sys.argv.append('b')",
    ),
    "level of a logger's parent": (
        "import logging; m, top = logging.Logger('a'), logging.Logger('b', 30); m.parent = top\n"
        "f = lambda x: x * m.getEffectiveLevel()",
        "top.setLevel(10)",
    ),
    "logger in a helper": (
        "import logging; m = logging.getLogger('edits'); m.setLevel(30)\n"
        "f = lambda x: x + through(m).isEnabledFor(20)",
        "m.setLevel(10)",
    ),
    "mock's attribute": (
        "from unittest.mock import Mock; m = Mock(); m.opt.rate = 1\nf = lambda x: x * m.opt.rate",
        "m.opt.rate = 2",
    ),
    "mock's result": (
        "from unittest.mock import Mock; m = Mock(); m.g.return_value = 1\nf = lambda x: x * m.g()",
        "m.g.return_value = 2",
    ),
    "registered class": (
        "import abc\nclass A(abc.ABC): pass\nm = Box()\nf = lambda x: x + isinstance(m, A)",
        "A.register(Box)",
    ),
    "class registered with Python's library": (
        "m = Box()\nf = lambda x: x + isinstance(m, collections.abc.Sequence)",
        "collections.abc.Sequence.register(Box)",
    ),
    "bases": (
        "class A(Box): pass\nclass B(Box): pass\nm = B()\nf = lambda x: x + isinstance(m, A)",
        "B.__bases__ = (A,)",
    ),
    "subclasses": (
        "g = lambda cls: len(cls.__subclasses__())\nf = lambda x: x + g(Box)",
        "class A(Box): pass",
    ),
    "text of a SimpleNamespace in a helper": (
        "m = types.SimpleNamespace(a=1); g = lambda o: len(repr(o))\nf = lambda x: x * g([m])",
        "m.a = 100",
    ),
    "equality of SimpleNamespaces in a helper": (
        "m, n = types.SimpleNamespace(a=1), types.SimpleNamespace(a=1); g = lambda a, b: a == b\n"
        "f = lambda x: x + g(m, n)",
        "n.a = 2",
    ),
    "text by format": (
        "m = types.SimpleNamespace(a=1)\nf = lambda x: x * len('{}'.format(m))",
        "m.a = 100",
    ),
    "equality with a new SimpleNamespace": (
        "m = types.SimpleNamespace(a=1); g = lambda a, b: a == b\n"
        "f = lambda x: x + g(m, types.SimpleNamespace(a=1))",
        "m.a = 2",
    ),
    "fraction": (
        "from fractions import Fraction; m = Fraction(1, 2)\nf = lambda x: x * float(m)",
        "m = Fraction(1, 3)",
    ),
    "empty range": ("m = range(0)\nf = lambda x: x + m.start", "m = range(1, 1)"),
    "mask over the filler": (
        "m = np.ma.array([1, 2], mask=[0, 0], fill_value=1)\nf = lambda x: x * int(m.count())",
        "m.mask[0] = True",
    ),
    "mock's special method": (
        "from unittest.mock import MagicMock; m = MagicMock(); m.__getitem__.return_value = 1\n"
        "f = lambda x: x * m['a']",
        "m.__getitem__.return_value = 2",
    ),
    "class registered under an alias": (
        "m = Box()\nf = lambda x: x + isinstance(m, typing.Sequence)",
        "collections.abc.Sequence.register(Box)",
    ),
    "class registered in a union": (
        "import abc\nclass A(abc.ABC): pass\nU, m = A | int, Box()\n"
        "f = lambda x: x + isinstance(m, U)",
        "A.register(Box)",
    ),
    "import by name": (
        "import importlib; settings.a = 1\nf = lambda x: x * importlib.import_module('settings').a",
        "settings.a = 2",
    ),
    "__import__": ("settings.a = 1\nf = lambda x: x * __import__('settings').a", "settings.a = 2"),
    "annotations": (
        "def g(a: int): pass\nf = lambda x: x * len(g.__annotations__)",
        "g.__annotations__['b'] = int",
    ),
    "docstring": ("def g(): 'a'\nf = lambda x: x * len(g.__doc__)", "g.__doc__ = 'abc'"),
    "a function's globals": ("K = 1\nf = lambda x: x * through.__globals__['K']", "K = 2"),
    "a function's cells": (
        "a = [1]; g = (lambda a: lambda: a)(a)\n"
        "f = lambda x: x * g.__closure__[0].cell_contents[0]",
        "a[0] = 2",
    ),
    "inside cmp_to_key": (
        "c = Box(a=1); k = functools.cmp_to_key(lambda a, b, c=c: c.a * (a - b))\n"
        "f = lambda x: x * sorted([1, 2], key=k)[0]",
        "c.a = -1",
    ),
    "inside methodcaller": (
        "c = [1]; k = operator.methodcaller('count', c)\nf = lambda x: x + k([[1]])",
        "c[0] = 2",
    ),
    "inside frompyfunc": (
        "c = Box(a=1); g = np.frompyfunc(lambda v, c=c: v * c.a, 1, 1)\nf = lambda x: x * g(1.0)",
        "c.a = 2",
    ),
    "inside repeat": (
        "import itertools; c = Box(a=1); g = itertools.repeat(c)\nf = lambda x: x * next(g).a",
        "c.a = 2",
    ),
    "static data of a treedef": (
        "@jax.tree_util.register_static\nclass P(Box): pass\n"
        "c = Box(a=1); tree = jax.tree_util.tree_structure([P(c=c)])\n"
        "f = lambda x: x * tree.unflatten([])[0].c.a",
        "c.a = 2",
    ),
    "function in a treedef": (
        "c = Box(a=1); g = jax.tree_util.Partial(lambda c=c: c.a)\n"
        "tree = jax.tree_util.tree_structure(g)\n"
        "f = lambda x: x * tree.unflatten([])()",
        "c.a = 2",
    ),
    "default in a signature": (
        "c = [1]; s = inspect.signature(lambda a=c: a)\n"
        "f = lambda x: x * s.parameters['a'].default[0]",
        "c[0] = 2",
    ),
    "a future is done": (
        "job = concurrent.futures.Future()\nf = lambda x: x + job.done()",
        "job.set_result(1)",
    ),
    "a future's result": (
        "c = {'a': 1}; job = concurrent.futures.Future(); job.set_result(c)\n"
        "f = lambda x: x * job.result()['a']",
        "c['a'] = 2",
    ),
    "array that a future gave": (
        "a = np.ones(2); job = concurrent.futures.Future(); job.set_result(a)\n"
        "f = lambda x: x * job.result().sum()",
        "a[0] = 2",
    ),
    "asyncio's event": (
        "import asyncio; e = asyncio.Event()\nf = lambda x: x + e.is_set()",
        "e.set()",
    ),
    "lock": (
        "m = Box(lock=threading.Lock())\nf = lambda x: x + m.lock.locked()",
        "m.lock.acquire()",
    ),
    "size of a queue": (
        "import queue; q = queue.SimpleQueue()\nf = lambda x: x + through(q).qsize()",
        "q.put(1)",
    ),
    "event between processes": (
        "import multiprocessing; e = multiprocessing.Event()\nf = lambda x: x + e.is_set()",
        "e.set()",
    ),
    "value between processes": (
        "import multiprocessing; v = multiprocessing.Value('d', 1)\nf = lambda x: x * v.value",
        "v.value = 2",
    ),
    "C struct": (
        "import ctypes\nclass S(ctypes.Structure): _fields_ = [('a', ctypes.c_double)]\n"
        "s = S(1)\nf = lambda x: x * s.a",
        "s.a = 2",
    ),
    "memoryview": ("b = bytearray([1]); v = memoryview(b)\nf = lambda x: x * v[0]", "b[0] = 2"),
    "mapped memory": ("import mmap; m = mmap.mmap(-1, 4)\nf = lambda x: x + m[0]", "m[0] = 2"),
    "flat view": ("a = np.ones(2); v = a.flat\nf = lambda x: x * v[0]", "a[0] = 2"),
    "text in memory": (
        "import io; s = io.StringIO('1')\nf = lambda x: x * float(s.getvalue())",
        "s.write('2')",
    ),
    "copy of a generator": (
        "r = np.random.default_rng(0)\nf = lambda x: x * copy.deepcopy(r).random()",
        "r.random()",
    ),
    "whether a module is loaded": (
        "f = lambda x: x + ('settings' in sys.modules)",
        "del sys.modules['settings']",
    ),
    "expandvars": (
        "f = lambda x: x * float(os.path.expandvars('$GAIN'))",
        "os.environ['GAIN'] = '2'",
    ),
    "type code": (
        "import array; m = array.array('b', [1])\nf = lambda x: x * len(m.tobytes())",
        "m = array.array('i', [1])",
    ),
    "State's attribute": (
        "w = jc.State(3.0); w.on = True\nf = lambda x: x * w.value * w.on",
        "w.on = False",
    ),
    "State's name": ("w = jc.State(3.0, name='a')\nf = lambda x: x * len(w.name)", "w.name = 'ab'"),
    "inside a StaticState": (
        "s = jc.StaticState(Box(a=1))\nf = lambda x: x * s.value.a",
        "s.value.a = 2",
    ),
    "method of a State's value": (
        "class N(collections.namedtuple('N', 'a')):\n def g(self): return self.a * K\n"
        "K = 1; s = jc.State(N(1.0))\nf = lambda x: x * s.value.g()",
        "K = 2",
    ),
    "states()": (
        "m = Box(w=jc.State(1.0), part=Box())\n"
        "f = lambda x: x * sum(s.value for s in jc.states(m).values())",
        "m.part.v = jc.State(2.0)",
    ),
    "requires_grad": (
        "ws = [jc.State(1.0), jc.State(2.0)]\n"
        "f = lambda x: x * len(jc.states(ws, lambda s: getattr(s, 'requires_grad', True)))",
        "ws[1].requires_grad = False",
    ),
    "two States become one": (
        "a, b = jc.State(1.0), jc.State(1.0)\n"
        "def f(x):\n a.value = x; b.value = 2 * x\n return a.value",
        "b = a",
    ),
}
