// Checks the GitHub stand-in's log, requests and replies alike, against GitHub's OpenAPI description
// and its GraphQL schema.
// Usage: node openapi.cjs DESCRIPTION SCHEMA LOG-FOLDER

const fs = require("node:fs");
const path = require("node:path");
const Ajv = require("ajv");
const addFormats = require("ajv-formats");
const { checkGraphql, readSchema } = require("./graphql.cjs");

// Any route answers these to a missing or bad token, though few routes list them.
const ACCESS_DENIED = [401, 404];
// And this, with 403, to a token that lacks a permission.
const LACKS_PERMISSION = /^(Resource not accessible by |You do not have permission to )/;

// In OpenAPI 3.0.3 `nullable` without `type` has no effect, and Ajv refuses it. Beside
// `allOf` or `enum`, GitHub does mean that the value may be null.
function dropIdleNullable(key, value) {
  if (value?.nullable === true && Array.isArray(value.enum) && !value.enum.includes(null)) {
    return { ...value, enum: [...value.enum, null] };
  }
  if (value?.nullable === true && value.allOf && value.type === undefined) {
    return { anyOf: [{ enum: [null] }, { allOf: value.allOf }] };
  }
  const isIdle = key === "nullable" && this.type === undefined && !(value === true && this.allOf);
  return isIdle ? undefined : value;
}

class Description {
  constructor(file) {
    this.document = JSON.parse(fs.readFileSync(file, "utf8"), dropIdleNullable);
    this.ajv = new Ajv({ strict: false, allErrors: true, validateSchema: false, logger: false });
    addFormats(this.ajv);
    this.ajv.addSchema({ components: { schemas: this.document.components.schemas } }, "github");
    this.validators = new Map();
  }

  resolve(node) {
    const keys = node?.$ref?.split("/").slice(1);
    return keys ? keys.reduce((parent, key) => parent[key], this.document) : node;
  }

  // The path template that fits; a literal segment beats a parameter.
  route(method, actual) {
    const segments = actual.split("/");
    const fits = (template) => {
      const parts = template.split("/");
      return (
        parts.length === segments.length &&
        parts.every((part, index) => part.startsWith("{") || part === segments[index])
      );
    };
    const { paths } = this.document;
    const [template] = Object.keys(paths)
      .filter((candidate) => paths[candidate][method.toLowerCase()] && fits(candidate))
      .sort((a, b) => a.split("{").length - b.split("{").length);
    return template && { template, operation: paths[template][method.toLowerCase()] };
  }

  violations(what, schema, value) {
    const text = JSON.stringify(schema).replaceAll('"#/components/', '"github#/components/');
    if (!this.validators.has(text)) {
      this.validators.set(text, this.ajv.compile(JSON.parse(text)));
    }
    const validate = this.validators.get(text);
    if (validate(value)) {
      return [];
    }
    return validate.errors.map((error) => `${what}${error.instancePath} ${error.message}`);
  }
}

function jsonSchema(body) {
  return body?.content?.["application/json"]?.schema;
}

function checkQuery(description, operation, query) {
  const parameters = (operation.parameters ?? []).map((node) => description.resolve(node));
  return Object.entries(query).flatMap(([name, text]) => {
    const parameter = parameters.find((known) => known.in === "query" && known.name === name);
    if (!parameter) {
      return [`unknown query parameter ${name}`];
    }
    const isTyped = parameter.schema.type !== "string" && /^(\d+|true|false)$/.test(text);
    const value = isTyped ? JSON.parse(text) : text;
    return description.violations(`query/${name}`, parameter.schema, value);
  });
}

function checkRequest(description, operation, body) {
  const expected = description.resolve(operation.requestBody);
  const schema = description.resolve(jsonSchema(expected));
  if (body === null) {
    return expected?.required ? ["the request needs a body"] : [];
  }
  if (!schema) {
    return ["the request takes no body"];
  }
  // GitHub ignores a misspelt field, so its schemas allow one.
  const unknown = Object.keys(body).filter(
    (name) => schema.properties && !Object.hasOwn(schema.properties, name),
  );
  return [
    ...unknown.map((name) => `unknown request field ${name}`),
    ...description.violations("request", schema, body),
  ];
}

function checkReply(description, operation, status, body) {
  const isDenied =
    ACCESS_DENIED.includes(status) || (status === 403 && LACKS_PERMISSION.test(body?.message));
  const denial = isDenied && { $ref: "#/components/responses/not_found" };
  const expected = description.resolve(operation.responses[status] ?? denial);
  if (!expected) {
    return ["the status is not documented"];
  }
  const schema = jsonSchema(expected);
  return schema ? description.violations("reply", schema, body) : [];
}

function check(description, exchange) {
  const { method, query, request, status, reply } = exchange;
  const route = description.route(method, exchange.path);
  if (!route) {
    return { name: `${method} ${exchange.path} ${status}`, problems: ["no such route"] };
  }
  const problems = [
    ...checkQuery(description, route.operation, query),
    ...checkRequest(description, route.operation, request),
    ...checkReply(description, route.operation, status, reply),
  ];
  return { name: `${method} ${route.template} ${status}`, problems };
}

function readLog(folder) {
  const files = fs.existsSync(folder) ? fs.readdirSync(folder) : [];
  return files
    .flatMap((file) => fs.readFileSync(path.join(folder, file), "utf8").split("\n"))
    .filter((line) => line !== "")
    .map((line) => JSON.parse(line));
}

function main(descriptionFile, schemaFile, logFolder) {
  const exchanges = readLog(logFolder);
  if (exchanges.length === 0) {
    console.error(`No exchanges in ${logFolder}: no test reached the GitHub stand-in.`);
    return 1;
  }
  const description = new Description(descriptionFile);
  const schema = readSchema(schemaFile);
  const counts = new Map();
  const failures = new Set();
  for (const exchange of exchanges) {
    const { name, problems } =
      exchange.path === "/graphql" ? checkGraphql(schema, exchange) : check(description, exchange);
    counts.set(name, (counts.get(name) ?? 0) + 1);
    for (const problem of problems) {
      failures.add(`${name}: ${problem}`);
    }
  }
  for (const name of [...counts.keys()].sort()) {
    console.log(`${String(counts.get(name)).padStart(6)}  ${name}`);
  }
  for (const failure of failures) {
    console.error(`error: ${failure}`);
  }
  const { version } = description.document.info;
  console.log(
    `GitHub OpenAPI ${version} and GraphQL: ${exchanges.length} exchanges, ${failures.size} problems`,
  );
  return failures.size === 0 ? 0 : 1;
}

process.exitCode = main(...process.argv.slice(2));
