export const STYLE = `
:root { color-scheme: light dark; --page: #f6f7f4; --card: #fff; --ink: #1c221d; --soft: #5a645c; --line: #dde1da;
  --good: #1e7444; --bad: #b42318; --warn: #8a5a00; --info: #175f9c; --good-bg: #dcf0e2; --bad-bg: #fde6e3; --warn-bg: #fbefcf; --info-bg: #deecf9; }
@media (prefers-color-scheme: dark) { :root { --page: #121513; --card: #1b201c; --ink: #e7ebe5; --soft: #9da89f; --line: #313931;
  --good: #6cd096; --bad: #ff9489; --warn: #f0c05a; --info: #86bdf0; --good-bg: #1b3827; --bad-bg: #481d19; --warn-bg: #3e3010; --info-bg: #16304a; } }
* { box-sizing: border-box; }
body { margin: 0 auto; max-width: 76rem; padding: 1rem 1rem 3rem; background: var(--page); color: var(--ink); font: 15px/1.45 system-ui, sans-serif; }
a { color: inherit; text-underline-offset: .2em; text-decoration-color: var(--line); } a:hover { text-decoration-color: inherit; }
header, .bar { display: flex; flex-wrap: wrap; gap: .3rem 1rem; align-items: baseline; justify-content: space-between; }
header > a { font-weight: 700; font-size: 1.1rem; text-decoration: none; }
h1 { font-size: 1.55rem; margin: 1.2rem 0 .2rem; overflow-wrap: anywhere; } h2 { font-size: 1.05rem; margin: 1.8rem 0 .6rem; }
p { margin: .2rem 0; } code { font-size: .9em; color: var(--ink); } .soft, th, dt { color: var(--soft); font-weight: 400; font-size: .87rem; }
.card { background: var(--card); border: 1px solid var(--line); border-radius: 10px; padding: .4rem .9rem; }
ul { list-style: none; margin: 0; } li { display: grid; grid-template-columns: 7.5rem minmax(0, 1fr); gap: .1rem .8rem; align-items: start; padding: .6rem 0; overflow-wrap: anywhere; }
li + li, tbody tr { border-top: 1px solid var(--line); } li p { grid-column: 2; color: var(--soft); } li a, td:first-child a { font-weight: 600; }
.badge { justify-self: start; padding: .05rem .55rem; border-radius: 1rem; font-size: .84rem; font-weight: 600; white-space: nowrap; }
.good { color: var(--good); background: var(--good-bg); } .bad { color: var(--bad); background: var(--bad-bg); }
.warn { color: var(--warn); background: var(--warn-bg); } .info { color: var(--info); background: var(--info-bg); } .idle { color: var(--soft); background: var(--page); }
table { width: 100%; border-collapse: collapse; } th { text-align: left; } th, td { padding: .4rem .9rem .4rem 0; }
td:first-child { overflow-wrap: anywhere; } .n { text-align: right; font-variant-numeric: tabular-nums; white-space: nowrap; }
.strip { white-space: nowrap; line-height: 1; }
i { display: inline-block; width: 13px; height: 20px; margin-right: 1px; border-radius: 3px; font: 700 10px/20px system-ui, sans-serif; text-align: center; vertical-align: middle; }
i.bad { background: var(--bad); color: var(--card); }
svg { display: block; overflow: visible; } polyline { fill: none; stroke: var(--info); stroke-width: 1.6; stroke-linejoin: round; vector-effect: non-scaling-stroke; }
.spark { width: 90px; height: 20px; } .chart { width: 100%; height: 130px; margin: .4rem 0; border: solid var(--line); border-width: 1px 0; }
input, button { font: inherit; padding: .3rem .6rem; border: 1px solid var(--line); border-radius: 6px; background: var(--card); color: inherit; }
dl { display: flex; flex-wrap: wrap; gap: .6rem 2.4rem; margin: 1rem 0; } dl.card { padding: .8rem .9rem; } dd { margin: 0; font-weight: 600; }
.scroll { overflow-x: auto; } .scroll td:first-child { white-space: nowrap; }
.calendar { table-layout: fixed; max-width: 58rem; margin: .4rem 0; } .calendar tr { border: 0; } .calendar th, .calendar td { padding: 1px; text-align: center; font-size: .72rem; }
.calendar th:first-child { width: 5.6em; text-align: left; white-space: nowrap; } .calendar.hour th:first-child { width: 7em; } .calendar i { width: 100%; margin: 0; }
.legend { margin: .5rem 0; } .legend span { margin-right: .9rem; white-space: nowrap; }
@media (max-width: 56rem) {
  .tables thead, .tables .wide { display: none; } .tables, .tables tbody { display: block; }
  .tables tr { display: flex; flex-wrap: wrap; gap: .25rem .8rem; align-items: center; padding: .6rem 0; } .tables tr:first-child { border: 0; }
  .tables td { padding: 0; } .tables td:first-child { flex: 1 0 60%; } .tables .strip { flex-basis: 100%; } .tables .n { color: var(--soft); }
  .tables .rows::after { content: " rows"; } li { grid-template-columns: auto minmax(0, 1fr); } li p { grid-column: 1 / -1; }
  .calendar th, .calendar td { padding: 1px 0; } .calendar i { font-size: 8px; } .calendar thead th:not(:nth-child(5n + 2)) { visibility: hidden; }
}
`;
