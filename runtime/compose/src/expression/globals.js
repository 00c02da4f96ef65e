// Installs all that expressions see, and `$evaluate`, through which the engine runs them.
(facts) => {
  const { env = {}, platform, cwd, home } = JSON.parse(facts) ?? {};
  const windows = platform === 'win32';
  const lookup = (get) => new Proxy({}, { get: (_, key) => (typeof key === 'string' ? get(key) : undefined) });
  const own = (object, key) => (Object.hasOwn(object, key) ? object[key] : undefined);

  // Windows ignores case in the names of variables.
  const anyCase = (name) => env[Object.keys(env).find((key) => key.toUpperCase() === name.toUpperCase())];
  globalThis.process = Object.freeze({ env: windows ? lookup(anyCase) : Object.freeze(env), platform, cwd: () => cwd });

  globalThis.tenonHomePath = globalThis.dshHomePath = (...parts) => {
    if (home == null) throw new Error('this host has no home folder');
    if (parts.some((part) => typeof part !== 'string')) throw new TypeError('the parts of a path must be text');
    return [home, ...parts].join(windows ? '\\' : '/');
  };

  let known, wanted;
  const read = (service, field) => {
    const value = own(own(known, service) ?? {}, field);
    if (value !== undefined) return value;
    wanted ??= { service, field };
    throw wanted;
  };
  const services = new WeakSet();
  globalThis.ctx = lookup((name) => {
    const service = lookup((field) => (field === 'toJSON' ? undefined : read(name, field)));
    services.add(service);
    return service;
  });

  // JSON would turn these into null or `{}` without a word.
  const onlyData = (_, value) => {
    if (services.has(value)) throw new TypeError('it gives a whole service; name one of its fields');
    if (typeof value === 'number' && !Number.isFinite(value)) throw new TypeError(`it gives ${value}`);
    const kind = Object.prototype.toString.call(value).slice(8, -1);
    if (['Undefined', 'Null', 'Boolean', 'Number', 'String', 'Array', 'Object'].includes(kind)) return value;
    throw new TypeError(`it gives a ${kind}, which is not data`);
  };

  globalThis.$evaluate = (code, fields, asCondition) => {
    known = JSON.parse(fields);
    wanted = undefined;
    try {
      const value = new Function(`'use strict'; return (${code.replace(/;\s*$/, '')}\n)`)();
      const reply = JSON.stringify({ value: asCondition ? Boolean(value) : value }, onlyData);
      // The expression may have caught what `read` threw.
      if (!wanted) return reply;
    } catch (error) {
      if (!wanted) throw error;
    }
    return JSON.stringify(wanted);
  };
}
