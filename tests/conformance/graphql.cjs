// Checks the GraphQL exchanges of the GitHub stand-in against GitHub's schema: each document, its
// variables, and the data of the reply.

const fs = require("node:fs");
const { buildSchema, execute, parse, validate } = require("graphql");

function readSchema(file) {
  // GitHub's own schema breaks some of the library's rules for a schema.
  return buildSchema(fs.readFileSync(file, "utf8"), { assumeValid: true });
}

// Running the document over the reply coerces the variables, and finds values of the wrong type.
// A refusal has no data, so then only errors about the variables count, which have no path.
function runOver(schema, document, variableValues, reply) {
  const { errors = [] } = execute({ schema, document, variableValues, rootValue: reply.data });
  return errors.filter((error) => !reply.errors || !error.path);
}

function checkGraphql(schema, { request, reply }) {
  let document;
  try {
    document = parse(request.query);
  } catch (error) {
    return { name: `GraphQL ${request.query}`, problems: [error.message] };
  }
  const [{ operation, selectionSet }] = document.definitions;
  const invalid = validate(schema, document);
  const errors = invalid.length > 0 ? invalid : runOver(schema, document, request.variables, reply);
  return {
    name: `GraphQL ${operation} ${selectionSet.selections[0].name.value}`,
    problems: errors.map((error) => error.message),
  };
}

module.exports = { checkGraphql, readSchema };
