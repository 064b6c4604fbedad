// Runs before any script, and takes from it whatever would differ between two runs or two machines:
// the clock, randomness and the local time zone. `now` and `random` come from the engine.
(function (now, random) {
  const Native = Date;
  const dates = Native.prototype;
  const define = (object, name, value) =>
    Object.defineProperty(object, name, { value, writable: true, configurable: true });

  const ISO_DAY = /^[+-]?\d{4,6}(-\d\d){0,2}$/;
  const ZONE = /(?<![a-z])(Z|GMT|UTC?|[ECMP][SD]T|[WCE]ES?T)(?![a-z])|:\d\d(\.\d+)?\s*([AP]M\s*)?[+-]\d/i;
  function parse(value) {
    const text = String(value).replace(/\([^()]*\)/g, "").trim();
    if (ISO_DAY.test(text) || ZONE.test(text)) return Native.parse(text);
    return Native.parse(text + (/\dT\d/.test(text) ? "Z" : " UTC"));
  }
  function clock() {
    const time = now();
    if (time === undefined) throw new Error("there is no clock; pass System.Timestamp() instead");
    return time;
  }
  function instant(value) {
    if (typeof value === "object" && value !== null) value = value.valueOf();
    return typeof value === "string" || (typeof value === "object" && value) ? parse(value) : value;
  }
  function UtcDate(...parts) {
    if (!new.target) return new UtcDate().toString();
    const time = parts.length > 1 ? Native.UTC(...parts) : parts.length ? instant(parts[0]) : clock();
    return Reflect.construct(Native, [time], new.target);
  }
  UtcDate.prototype = dates;
  define(UtcDate, "name", "Date");
  define(UtcDate, "now", clock);
  define(UtcDate, "parse", parse);
  define(UtcDate, "UTC", Native.UTC);
  define(dates, "constructor", UtcDate);

  for (const name of Object.getOwnPropertyNames(dates)) {
    if (/^[gs]etUTC/.test(name)) define(dates, name.replace("UTC", ""), dates[name]);
  }
  define(dates, "getTimezoneOffset", function () { return isNaN(this) ? NaN : 0; });
  define(dates, "getYear", function () { return this.getUTCFullYear() - 1900; });
  define(dates, "setYear", function (year) {
    return this.setUTCFullYear(year >= 0 && year < 100 ? 1900 + +year : year);
  });

  // Each is given the date and the words of its `toUTCString`: Sun, 09 Mar 2031 07:05:00 GMT.
  const day = (_, [weekday, day, month, year]) => `${weekday.slice(0, 3)} ${month} ${day} ${year}`;
  const time = (_, words) => `${words[4]} GMT+0000 (Coordinated Universal Time)`;
  const usDay = (date) => `${date.getUTCMonth() + 1}/${date.getUTCDate()}/${date.getUTCFullYear()}`;
  const usTime = (date, words) =>
    `${date.getUTCHours() % 12 || 12}${words[4].slice(2)} ${date.getUTCHours() < 12 ? "AM" : "PM"}`;
  const spell = (name, separator, ...parts) => define(dates, name, function () {
    const words = this.toUTCString().split(" ");
    return isNaN(this) ? "Invalid Date" : parts.map((part) => part(this, words)).join(separator);
  });
  spell("toString", " ", day, time);
  spell("toDateString", "", day);
  spell("toTimeString", "", time);
  spell("toLocaleString", ", ", usDay, usTime);
  spell("toLocaleDateString", "", usDay);
  spell("toLocaleTimeString", "", usTime);

  // These walk an array's holes without polling the limits, and `Array(4e9)` costs nothing to make.
  // No array without holes fits in memory at this length.
  const MAX_LENGTH = 1 << 22;
  for (const name of "concat copyWithin flat flatMap join reverse shift slice sort splice toLocaleString unshift".split(" ")) {
    const method = Array.prototype[name];
    define(Array.prototype, name, function (...rest) {
      if (this.length > MAX_LENGTH || (name === "concat" && rest.some((more) => more?.length > MAX_LENGTH))) {
        throw new RangeError(`the array passes the limit of ${MAX_LENGTH} elements`);
      }
      return method.apply(this, rest);
    });
  }

  define(Math, "random", random);
  define(globalThis, "Date", UtcDate);
  define(globalThis, "console", new Proxy({}, { get: () => () => {} }));

  // The built-in names move behind the global object, so that all it holds is what a script put there.
  const builtIns = {};
  Object.setPrototypeOf(globalThis, builtIns);
  for (const name of Object.getOwnPropertyNames(globalThis)) {
    define(builtIns, name, globalThis[name]);
    delete globalThis[name];
  }

  return [Native, dates.getTime, Object.prototype.toString, String.prototype.toWellFormed];
})
