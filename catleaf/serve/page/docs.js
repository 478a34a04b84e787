// Shows openapi.json. Everything from it is set as text, never as markup.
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

function ask(url, options) {
  const token = byId("token").value.trim();
  return fetch(url, { ...options, headers: token ? { Authorization: `Bearer ${token}` } : {} });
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
  const inputs = post.parameters.map(({ name }) => element("label", name, Object.assign(element("input"), { name })));
  byId("options").replaceChildren(...inputs);
  // A request that has been edited outlives a change of model.
  byId("body").defaultValue = JSON.stringify(post.requestBody.content["application/json"].example, null, 2);
}

async function load() {
  const response = await ask("openapi.json");
  const body = await response.json();
  byId("login").hidden = response.status !== 401;
  byId("api").hidden = !response.ok;
  if (!response.ok && (response.status !== 401 || byId("token").value)) {
    throw new Error(response.status === 401 ? "That is not this server's token." : body.error);
  }
  if (response.ok && body.info.version !== byId("version").textContent) show(body);
}

async function send() {
  const query = new URLSearchParams([...new FormData(byId("try"))].filter(([, value]) => value));
  const response = await ask(`predict?${query}`, { method: "POST", body: byId("body").value });
  // Long IDs would lose digits as JavaScript numbers.
  const exact = (_, value, context) => (context && typeof value === "number" ? JSON.rawJSON(context.source) : value);
  byId("response").textContent = JSON.stringify(JSON.parse(await response.text(), exact), null, 2);
  byId("status").textContent = response.status;
  byId("status").classList.toggle("refused", !response.ok);
  await load();
}

const reporting = (action) => async (event) => {
  event?.preventDefault();
  byId("problem").hidden = true;
  try {
    await action();
  } catch (error) {
    Object.assign(byId("problem"), { textContent: error.message, hidden: false }).scrollIntoView();
  }
};

byId("login").onsubmit = reporting(load);
byId("try").onsubmit = reporting(send);
reporting(load)();
