// Shows openapi.json. Everything from it is set as text, never as markup.
const LOOK_EVERY = 2000, PATIENCE = 10000; // milliseconds
const WRONG_TOKEN = "That is not this server's token.";
// The latest request's controller, what its answer is of, and the latest look at the server.
let sent = null, answered = null, looking = Promise.resolve();

const byId = (id) => document.getElementById(id);

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

function fill(id, rows) {
  byId(id).replaceChildren(...rows.map((cells) => element("tr", ...cells.map((text) => element("td", text)))));
}

// The document's descriptions are Markdown, in which users' text has its punctuation escaped.
const plain = (markdown) => markdown.replace(/\\(.)/g, "$1");

function row(name, schema, description = schema.description) {
  const values = schema.enum ?? schema.examples;
  const lead = schema.enum ? "One of" : "For example,";
  const listed = values ? ` ${lead} ${values.map((value) => JSON.stringify(value)).join(", ")}.` : "";
  return [name, [schema.type].flat().filter((type) => type !== "null").join(" or "), plain(description) + listed];
}

const rowsOf = (schema) => Object.entries(schema.properties).map(([name, field]) => row(name, field));

async function ask(url, options) {
  const token = byId("token").value.trim();
  // A header cannot hold just any character, and nor can a token.
  if (/[^!-~]/.test(token)) throw new Error(WRONG_TOKEN);
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  try {
    const response = await fetch(url, { ...options, headers });
    return { status: response.status, ok: response.ok, headers: response.headers, text: await response.text() };
  } catch {
    throw new Error("The server does not answer. Check that it is still running.");
  }
}

async function read(url) {
  const reply = await ask(url, { signal: AbortSignal.timeout(PATIENCE) });
  if (reply.status === 401) return null;
  if (!reply.ok) throw new Error(`The server answered ${reply.status}: ${reply.text}`);
  return reply.text;
}

function say(id, text) {
  if (byId(id).textContent !== text) Object.assign(byId(id), { textContent: text, hidden: !text });
}

function show({ info, paths, components }) {
  const { "/predict": { post }, ...others } = paths;
  document.title = byId("title").textContent = info.title;
  byId("description").textContent = plain(info.description);
  byId("version").textContent = info.version;
  byId("operation").textContent = post.description;
  fill("record", rowsOf(components.schemas.Record));
  fill("prediction", rowsOf(components.schemas.Prediction));
  fill("parameters", post.parameters.map(({ name, schema, description }) => row(name, schema, description)));
  fill("statuses", Object.entries(post.responses).map(([status, { description }]) => [status, description]));
  fill("routes", Object.entries(others).map(([path, { get }]) => [`GET ${path}`, get.description]));
  const typed = query();
  const inputs = post.parameters.map(({ name }) => element("label", name, Object.assign(element("input"), { name })));
  byId("options").replaceChildren(...inputs);
  for (const input of inputs) input.lastChild.value = typed.get(input.lastChild.name) ?? "";
  // A request that has been edited or sent outlives a change of model.
  const { example } = post.requestBody.content["application/json"];
  if (!sent) byId("body").defaultValue = JSON.stringify(example, null, 2);
}

const query = () => new URLSearchParams([...new FormData(byId("try"))].filter(([, value]) => value));
const request = () => `${query()} ${byId("body").value}`;

// Says what the answer is of, and greys it once that is no longer what the page shows.
function markAnswer() {
  const { model, asked } = answered ?? {};
  let doubt = "";
  if (answered && asked !== request()) doubt = "The request has been edited since.";
  if (model && model !== byId("version").textContent) doubt = "The model has been replaced since.";
  if (answered && !byId("problem").hidden) doubt = "The server has failed since.";
  byId("answer").classList.toggle("outdated", Boolean(doubt));
  byId("provenance").textContent = [model && `Answered by model ${model}.`, doubt].filter(Boolean).join(" ");
}

async function look() {
  const health = JSON.parse(await read("health"));
  // Only a caller who is admitted is told the model.
  if (health.model !== byId("version").textContent || byId("api").hidden) {
    const described = await read("openapi.json");
    byId("login").hidden = Boolean(described);
    byId("api").hidden = !described;
    if (described) show(JSON.parse(described));
    else if (byId("token").value) throw new Error(WRONG_TOKEN);
  }
  say("stale", health.problem ? `The model's file was refused, so the old model still answers. ${health.problem}` : "");
}

// One at a time, so that an older state never takes a newer one's place.
function refresh() {
  looking = looking.then(look).then(() => "", (error) => error.message).then((problem) => {
    say("problem", problem);
    if (problem) say("stale", "");
    markAnswer();
  });
  return looking;
}

function showAnswer(status, text, { refused = false, waiting = false } = {}) {
  byId("status").textContent = status;
  byId("status").classList.toggle("refused", refused);
  byId("answer").classList.toggle("waiting", waiting);
  byId("response").textContent = text;
  byId("response").ariaBusy = waiting;
  markAnswer();
}

function indented(text) {
  // Long IDs would lose digits as JavaScript numbers.
  const exact = (_, value, context) => (context && typeof value === "number" ? JSON.rawJSON(context.source) : value);
  try {
    return JSON.stringify(JSON.parse(text, exact), null, 2);
  } catch {
    return text; // such as a proxy's page
  }
}

async function send() {
  sent?.abort();
  const { signal } = (sent = new AbortController());
  const asked = request();
  answered = null;
  showAnswer("", "Waiting for the server…", { waiting: true });
  const reply = await ask(`predict?${query()}`, { method: "POST", body: byId("body").value, signal }).catch((e) => e);
  if (signal.aborted) return;
  if (reply instanceof Error) showAnswer("none", reply.message, { refused: true });
  else {
    answered = { asked, model: reply.headers.get("Catleaf-Model") };
    showAnswer(reply.status, indented(reply.text), { refused: !reply.ok });
  }
  await refresh();
}

// A link cannot carry the token, so the page fetches the document and hands it over as a file.
async function download(event) {
  if (!byId("token").value) return;
  event.preventDefault();
  const described = await read("openapi.json").catch(() => null);
  if (!described) return refresh();
  const href = URL.createObjectURL(new Blob([described], { type: "application/json" }));
  Object.assign(element("a"), { href, download: "openapi.json" }).click();
}

async function watch() {
  // While the token is being typed, there is nothing to ask with.
  if (!document.hidden && byId("login").hidden) await refresh();
  setTimeout(watch, LOOK_EVERY);
}

const submitted = (action) => (event) => {
  event.preventDefault();
  action();
};

byId("login").onsubmit = submitted(refresh);
byId("try").onsubmit = submitted(send);
byId("try").oninput = markAnswer;
byId("document").onclick = download;
refresh().then(() => setTimeout(watch, LOOK_EVERY));
