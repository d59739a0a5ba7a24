// The rows of each table, taken from the figures.
//
// A table has `items`, and for each column's key a function of an item: a number, null or a name.
// `leadsTo(item)` is the change of state that a row makes, and `isChosen(item, state)` its inverse.

const NOTHING_CHOSEN = { function: null, caller: null, file: null, line: null, block: null, open: null };
const isPlace = ({ places }, place, { file, line }) => places.file[place] === file && places.line[place] === line;

/** The figures that have a sampling error. */
const selfColumns = (figures, sums) => ({
  joules: (row) => sums.joules[row],
  samples: (row) => sums.samples[row],
  error_joules: (row) => figures.error(sums, row),
});

function sourceRows(figures, sums, nameOf) {
  return {
    items: indexes(sums.listed, (row) => sums.listed[row] && (!figures.part || sums.joules[row] > 0)),
    values: { ...selfColumns(figures, sums), file: nameOf, instructions: (row) => known(sums.instructions[row]) },
    inexact: (row) => sums.inexact[row],
  };
}

/** Code with no line table leads to its costliest function. */
function toSource(figures, file, line) {
  const { files, places, functions, stretches, blocks } = figures.data;
  if (!files.standsIn[file]) return { ...NOTHING_CHOSEN, file, line, view: null };
  const inFile = (place) => places.file[place] === file;
  const owners = indexes(stretches.place, (n) => inFile(stretches.place[n])).map((n) => blocks.function[stretches.block[n]]);
  const ids = [...owners, ...indexes(functions.place, (id) => inFile(functions.place[id]))];
  return { ...NOTHING_CHOSEN, function: costliest(ids, (id) => figures.functions.joules[id]) ?? null, view: null };
}

const toPlace = (figures, place) => toSource(figures, figures.data.places.file[place], figures.data.places.line[place]);

/** The rows that were written into the page. Those are in their order already. */
function givenRows({ labels, table }) {
  const getter = ({ key, kind, values }) =>
    [key, kind === "name" || kind === "place" ? (row) => labels.plain(values[row] ?? "?") : (row) => values[row]];
  return { items: indexes(table.columns[0].values), values: Object.fromEntries(table.columns.map(getter)), ordered: true };
}

/** A row of threads or regions chooses them, or lets them go again. */
function choiceRows(context, kind) {
  const { figures, data } = context;
  const [rows, choices] = [givenRows(context), data.choices[kind]];
  const sum = (name, members) => total(members.map((position) => figures.timelineBy(kind)[name][position + 1]));
  if (kind === "thread") rows.values.label = (row) => context.labels.choice(choices[row]);
  if (figures.part) {
    rows.values.joules = (row) => sum("joules", choices[row].members);
    rows.values.cpu_seconds = (row) => sum("cpu_seconds", choices[row].members);
    rows.values.self_joules = (row) => sum("joules", choices[row].members.slice(0, 1));
  }
  if (data.timeline.refusal) return rows;
  const isChosen = (row, state) => state[kind] === choices[row].members.join();
  const leadsTo = (row, state) => ({ [kind]: isChosen(row, state) ? null : choices[row].members.join() });
  return { ...rows, isChosen, leadsTo, narrows: true };
}

const ROWS = {
  function({ figures, data: { functions }, labels, zoom }) {
    const [sums, whole] = [figures.under(zoom), !figures.part && !zoom];
    const [unplaced, intervals] = [functions.joules.length - 1, zoom ? null : figures.intervals()];
    return {
      hasIntervals: Boolean(intervals),
      items: indexes(sums.joules, (id) => (whole ? id !== unplaced : sums.joules[id] > 0 || sums.inclusive[id] > 0)),
      values: {
        ...selfColumns(figures, sums),
        name: (id) => labels.function(id),
        error_joules: (id) => intervals?.functions[id] || figures.error(sums, id),
        inclusive_joules: (id) => (figures.trees.calls.hasStacks ? sums.inclusive[id] : null),
        calls: (id) => known(functions.calls[id]),
      },
      leadsTo: (id) => ({ ...NOTHING_CHOSEN, function: id }),
      isChosen: (id, state) => id === state.function,
    };
  },

  call({ figures, labels, zoom }) {
    const [{ edges }, { caller, callee }] = [figures.under(zoom), figures.trees.calls.edges];
    return {
      items: indexes(edges, (edge) => edges[edge] > 0),
      values: {
        joules: (edge) => edges[edge],
        caller: (edge) => labels.function(caller[edge]),
        callee: (edge) => labels.function(callee[edge]),
      },
      leadsTo: (edge) => ({ ...NOTHING_CHOSEN, function: callee[edge], caller: caller[edge] }),
      isChosen: (edge, state) => callee[edge] === state.function && caller[edge] === state.caller,
    };
  },

  cause({ figures, data, labels }) {
    const [{ joules, own, kernel, listed }, rest] = [figures.causes(), data.places.file.length];
    return {
      items: indexes(listed, (place) => listed[place] && (!figures.part || joules[place] > 0)),
      values: {
        file: (place) => (place === rest ? labels.plain(data.noLine) : labels.place(place)),
        joules: (place) => joules[place],
        self_joules: (place) => own[place],
        kernel_joules: (place) => (figures.trees.calls.hasStacks ? kernel[place] : null),
      },
      leadsTo: (place) => place !== rest && toPlace(figures, place),
      isChosen: (place, state) => isPlace(data, place, state),
    };
  },

  line: ({ figures, data, labels }) => ({
    ...sourceRows(figures, figures.byLine(), (place) => labels.place(place)),
    leadsTo: (place) => toPlace(figures, place),
    isChosen: (place, state) => isPlace(data, place, state),
  }),

  file: ({ figures, labels }) => ({
    ...sourceRows(figures, figures.byFile(), (file) => labels.file(file)),
    leadsTo: (file) => toSource(figures, file, null),
    isChosen: (file, state) => file === state.file,
  }),

  block: ({ figures, data: { blocks, functions }, labels }) => ({
    items: indexes(blocks.joules, (block) => !figures.part || figures.blocks.joules[block] > 0),
    values: {
      ...selfColumns(figures, figures.blocks),
      function: (block) => labels.function(blocks.function[block]),
      address: (block) => blocks.address[block],
      count: (block) => known(blocks.count[block]),
    },
    inexact: (block) => functions.inexact[blocks.function[block]],
    leadsTo: (block) => ({ ...NOTHING_CHOSEN, function: blocks.function[block], block, view: null }),
    isChosen: (block, state) => block === state.block,
  }),

  /** A row is a line or, in a program that has none, the functions of one name. */
  reason(context) {
    const { figures, data, labels } = context;
    const [rows, places] = [givenRows(context), data.reasons];
    const given = rows.values.file;
    const byName = remembered(() => grouped(indexes(labels.names), (id) => labels.names[id].whole));
    const ids = (row) => byName().get(given(row).whole) ?? [];
    rows.values.file = (row) => (places[row] !== NONE ? labels.place(places[row]) : ids(row).length ? labels.function(ids(row)[0]) : given(row));
    if (figures.part) {
      const joules = rows.items.map((row) =>
        (places[row] !== NONE ? figures.causes().joules[places[row]] : total(ids(row).map((id) => figures.functions.joules[id]))));
      const rest = Math.max(figures.joules - total(joules), 0);
      rows.values.joules = (row) => (given(row).whole === data.noLine ? rest : joules[row]);
    }
    return {
      ...rows,
      leadsTo: (row) => (places[row] !== NONE ? toPlace(figures, places[row]) : ids(row).length && { ...NOTHING_CHOSEN, function: ids(row)[0] }),
      isChosen: (row, state) => isPlace(data, places[row], state),
    };
  },

  thread: (context) => choiceRows(context, "thread"),
  region: (context) => choiceRows(context, "region"),
  repeat: givenRows,
  rank: givenRows,
};

/** Only stacks know where they are in the flame graph. */
const FOLLOW_THE_ZOOM = ["function", "call"];
