// The weather card. The script only lays out text and empty boxes; the sky is drawn and moved by CSS.

/**
 * What the tool puts in `meta`.
 * @typedef {object} Reading
 * @property {string} city
 * @property {string | null} country
 * @property {string | null} time The local time, such as `2026-10-03T12:30`.
 * @property {string} sky
 * @property {string} description
 * @property {boolean | null} isDay
 * @property {"celsius" | "fahrenheit"} unit
 * @property {number} temperature
 * @property {number | null} feelsLike
 * @property {number | null} low
 * @property {number | null} high
 * @property {number | null} humidity
 * @property {number | null} windKmh
 * @property {number | null} windDirection Where it comes from, in degrees.
 * @property {string} credit
 */

/** How many of each thing a sky has, from back to front. @type {Record<string, Record<string, number>>} */
const SCENES = {
  clear: { star: 36, sun: 1 },
  partly: { star: 24, sun: 1, cloud: 3 },
  overcast: { cloud: 6 },
  fog: { sun: 1, mist: 5 },
  rain: { drop: 56, cloud: 6 },
  snow: { flake: 56, cloud: 5 },
  storm: { flash: 1, bolt: 1, drop: 70, cloud: 6 },
};
const COMPASS = ["N", "NE", "E", "SE", "S", "SW", "W", "NW"];

export const views = {
  /** @param {{state: string, arguments: {city?: string}, meta?: Reading}} call @param {HTMLElement} root */
  weather({ state, arguments: { city }, meta }, root) {
    if (state === "running") root.append(box("card waiting", scene("overcast"), box("now", box("place", city), "Looking at the sky…")));
    else if (state === "done" && meta) root.append(card(meta));
    return root.hasChildNodes();
  },
};

/** Strings become text, never markup. @param {string} className @param {(Node | string | false | null | undefined)[]} children */
function box(className, ...children) {
  const element = Object.assign(document.createElement("div"), { className });
  for (const child of children) if (child) element.append(child);
  return element;
}

/** @param {HTMLElement} element @param {Record<string, number>} values */
function withVariables(element, values) {
  for (const [name, value] of Object.entries(values)) element.style.setProperty(`--${name}`, `${value}`);
  return element;
}

/** Multiples of irrational numbers scatter evenly, and the same at each drawing. @param {string} sky */
function scene(sky) {
  const things = Object.entries(SCENES[sky] ?? {}).flatMap(([kind, count]) =>
    Array.from({ length: count }, (_, n) => withVariables(box(kind), { n, x: (n * 0.618034) % 1, y: (n * n * 0.414214) % 1, z: (n * 0.754878) % 1 })),
  );
  const picture = box("scene", box("hills far"), box("hills near"), ...things);
  picture.ariaHidden = "true";
  return picture;
}

/** @param {number} value */
const degrees = (value) => `${Math.round(value)}°`;

/** @param {Reading} reading */
function card({ city, country, time, sky, description, isDay, unit, temperature, feelsLike, low, high, humidity, windKmh, windDirection, credit }) {
  /** @param {string} name @param {(Node | string)[]} value */
  const fact = (name, ...value) => box("fact", box("name", name), box("value", ...value));
  const from = windDirection === null ? "" : ` ${COMPASS[Math.round(windDirection / 45) % 8]}`;
  return box(
    `card ${sky} ${isDay === false ? "night" : "day"}`,
    scene(sky),
    box(
      "now",
      box("place", city, country && box("country", country)),
      box("temperature", degrees(temperature), box("unit", unit === "celsius" ? "C" : "F")),
      box("description", description),
    ),
    box(
      "facts",
      feelsLike !== null && fact("Feels like", degrees(feelsLike)),
      windKmh !== null && fact("Wind", `${Math.round(windKmh)} km/h${from}`),
      humidity !== null && fact("Humidity", `${Math.round(humidity)}%`),
      low !== null && high !== null && fact("Today", degrees(low), withVariables(box("range"), { at: (temperature - low) / (high - low || 1) }), degrees(high)),
      box("credit", box("time", time && `${time.replace("T", " ")} local time`), credit),
    ),
  );
}

export const style = `
.card { --top: #53637a; --low: #8a97a8; --cloud: #c9d1dc; --shade: #98a4b5; --land: #2c3d4d;
  position: relative; overflow: hidden; min-height: 262px; border-radius: 18px; color: #fff; isolation: isolate;
  display: flex; flex-direction: column; justify-content: space-between; line-height: 1.3;
  background: linear-gradient(var(--top), var(--low) 75%) }
.clear { --top: #1467cf; --low: #6fbdf5; --land: #14597a }
.partly { --top: #256cc0; --low: #86bce8; --cloud: #fff; --shade: #cfe0f3; --land: #1c5575 }
.fog { --top: #5f6c78; --low: #a3acb2; --land: #3a4850 }
.rain { --top: #33455c; --low: #62788f; --cloud: #93a2b5; --shade: #5d6e85; --land: #1a2b3a }
.snow { --top: #526f98; --low: #a3b8d3; --cloud: #eef3fa; --shade: #b9c8dd; --land: #f4f8ff }
.storm { --top: #1e2138; --low: #4d4a6e; --cloud: #686a88; --shade: #393b57; --land: #141628 }
.night { --top: #090f26; --low: #27386b; --cloud: #56638a; --shade: #2e3860; --land: #060b1d }
.night:is(.overcast, .fog, .rain) { --top: #10151f; --low: #323d51; --cloud: #4b566b; --shade: #293243 }
.night.snow { --land: #7688b5 }
.night.storm { --top: #0b0a1a; --low: #2a2447; --cloud: #433f63; --shade: #211f3a }

.now { padding: 20px 24px 14px; text-shadow: 0 1px 12px #0004; overflow-wrap: anywhere }
.place { font-size: 20px; font-weight: 600 }
.country { display: inline; margin-left: 10px; font-size: 14px; font-weight: 400; opacity: .85 }
.temperature { display: flex; font-size: 76px; font-weight: 200; letter-spacing: -.04em; line-height: 1.12 }
.unit { margin: 15px 0 0 3px; font-size: 24px; font-weight: 300 }
.description { font-size: 16px }
.description::first-letter { text-transform: uppercase }
.facts { display: flex; flex-wrap: wrap; justify-content: space-between; gap: 8px 28px; padding: 12px 24px 10px;
  border-top: 1px solid #ffffff1f; background: #0a162e70 }
.snow .facts { background: #142a52a6 }
.name { font-size: 11.5px; opacity: .85 }
.value { display: flex; align-items: center; gap: 8px; font-weight: 550 }
.range { position: relative; width: 84px; height: 4px; border-radius: 2px; background: linear-gradient(90deg, #8fdcff, #ffe08a, #ffa166) }
.range::after { content: ""; position: absolute; top: -3px; left: calc(clamp(0, var(--at), 1) * 100% - 5px);
  width: 10px; height: 10px; border-radius: 50%; background: #fff; box-shadow: 0 0 0 2px #0004 }
.credit { display: flex; flex: 100%; flex-wrap: wrap; justify-content: space-between; gap: 0 12px; font-size: 11px; opacity: .8 }

.scene { position: absolute; z-index: -1; inset: 0; container-type: size }
.scene *, .scene ::before, .scene ::after { position: absolute }
.hills { z-index: 1; inset: 130px 0 0; color: var(--land) }
.far { opacity: .3; background: radial-gradient(34% 100% at 82% 100%, currentColor 99%, #0000), radial-gradient(45% 84% at 38% 100%, currentColor 99%, #0000) }
.near { opacity: .5; background: radial-gradient(42% 78% at 62% 100%, currentColor 99%, #0000), radial-gradient(36% 76% at 4% 100%, currentColor 99%, #0000), radial-gradient(24% 86% at 102% 100%, currentColor 99%, #0000) }

.sun { top: 34px; right: 15%; width: 76px; height: 76px }
.sun::before, .sun::after { content: ""; inset: 0; border-radius: 50% }
.day .sun::before { inset: -96px; background: repeating-conic-gradient(#fff0 0deg, #fff6d055 9deg, #fff0 18deg 30deg);
  mask: radial-gradient(closest-side, #000 25%, #0000); animation: turn 70s linear infinite }
.day .sun::after { background: radial-gradient(circle at 40% 35%, #fffbe0, #ffd95a 60%, #ffbe3d);
  box-shadow: 0 0 24px 6px #ffe58aaa, 0 0 90px 36px #fff2b855; animation: breathe 5s ease-in-out infinite alternate }
.night .sun::before { inset: -50px; background: radial-gradient(closest-side, #cdd9ff40, #0000); animation: breathe 5s ease-in-out infinite alternate }
.night .sun::after { inset: 4px; box-shadow: inset -17px -8px 0 0 #f7f1d9 }
.fog .sun { opacity: .55; filter: blur(5px) saturate(.35) }
.star { top: calc(var(--y) * 55%); left: calc(var(--x) * 100%); width: calc(1px + var(--z) * 1.6px); aspect-ratio: 1; border-radius: 50%;
  background: #fff; animation: twinkle calc(1.5s + var(--z) * 2.5s) calc(var(--y) * -9s) ease-in-out infinite alternate }
.day .star { display: none }

.cloud { --size: calc(.5 + var(--n) * .1); z-index: 2; top: calc(22px + var(--n) * 7px + var(--y) * 14px); right: calc(var(--x) * 52% - 34px); width: 170px; height: 46px;
  scale: var(--size); border-radius: 23px; background: linear-gradient(var(--cloud), var(--shade)); filter: drop-shadow(0 6px 10px #0002);
  animation: drift calc(9s + var(--z) * 8s) calc(var(--n) * -5s) ease-in-out infinite alternate }
.cloud::before, .cloud::after { content: ""; bottom: 8px; border-radius: 50%; background: linear-gradient(var(--cloud) calc(100% - 38px), var(--shade) calc(100% + 8px)) }
.cloud::before { left: 26px; width: 76px; height: 76px }
.cloud::after { left: 84px; width: 58px; height: 58px }
.partly .cloud:nth-last-child(3) { --size: .95; top: 84px; right: 13% }
.partly .cloud:nth-last-child(2) { --size: .55; top: 36px; right: 36%; opacity: .85 }
.partly .cloud:nth-last-child(1) { --size: .4; top: 22px; right: -5%; opacity: .7 }
.mist { z-index: 2; top: calc(22px + var(--n) * 32px); left: calc(var(--x) * 36%); width: 80%; height: 46px;
  background: radial-gradient(closest-side, #ffffff70, #fff0); animation: roll calc(7s + var(--z) * 6s) calc(var(--n) * -4s) ease-in-out infinite alternate }
.night .mist { opacity: .45 }

/* With no motion, each stays where its fall would be under way. */
.drop, .flake { z-index: 1; left: calc(var(--x) * 108%); top: -24px; opacity: calc(.3 + var(--z) * .6); translate: 0 calc(var(--y) * 110cqh) }
.drop { width: 1.5px; height: calc(12px + var(--z) * 12px); rotate: 12deg; border-radius: 1px; background: linear-gradient(#cfe6ff00, #cfe6ff);
  animation: fall calc(1.2s - var(--z) * .55s) calc(var(--y) * -3s) linear infinite }
.flake { width: calc(3px + var(--z) * 4px); aspect-ratio: 1; border-radius: 50%; background: #fff;
  animation: fall calc(11s - var(--z) * 5s) calc(var(--y) * -22s) linear infinite, sway calc(2s + var(--x) * 2s) ease-in-out infinite alternate }
.bolt { z-index: 1; top: 84px; right: 23%; width: 50px; height: 100px; filter: drop-shadow(0 0 10px #ffe98a); animation: strike 4s linear infinite }
.bolt::before { content: ""; inset: 0; background: linear-gradient(#fff, #ffe066); clip-path: polygon(48% 0, 92% 0, 60% 38%, 88% 38%, 14% 100%, 38% 54%, 10% 54%) }
.flash { inset: 0; opacity: 0; background: radial-gradient(circle at 72% 25%, #d9d2ff77, #0000 65%); animation: strike 4s linear infinite }

@container (width < 440px) {
  .cloud { right: calc(var(--x) * 22% - 64px); scale: calc(var(--size) * .7) }
  .partly .cloud:nth-last-child(3) { right: -4px }
  .partly .cloud:nth-last-child(2) { top: 14px; right: 16% }
  .partly .cloud:nth-last-child(1) { display: none }
  .sun { right: 9% }
  .bolt { top: 68px; right: 12% }
}

@keyframes turn { to { rotate: 1turn } }
@keyframes breathe { to { scale: 1.07 } }
@keyframes twinkle { to { opacity: .15 } }
@keyframes drift { from { translate: -22px } to { translate: 22px } }
@keyframes roll { from { translate: -14% } to { translate: 14% } }
@keyframes fall { from { translate: 0 0 } to { translate: -23cqh 110cqh } }
@keyframes sway { from { transform: translateX(-9px) } to { transform: translateX(9px) } }
@keyframes strike { 0%, 12%, 56%, 100% { opacity: 0 } 13%, 21%, 36% { opacity: 1 } 16% { opacity: .35 } }
`;
