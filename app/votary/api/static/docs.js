// Starts Swagger UI on /docs.

const MOST_SHOWN = 200_000; // Characters. Highlighting a megabyte freezes the tab for a minute.
const BODY = { contextType: "requestBody", contextName: "requestBody" };

let key = "";

/** A guarded server shows its models' columns only with a key, so ask again once there is one. */
const reloadWithKey = {
  statePlugins: {
    auth: {
      wrapActions: {
        authorize: (authorize, system) => (schemes) => {
          authorize(schemes);
          key = Object.values(schemes)[0].value;
          system.specActions.download();
        },
      },
    },
  },
};

/** Only the browser knows the prefix that a proxy strips, so send requests beside this page. */
const postBesidePage = {
  statePlugins: {
    spec: {
      wrapActions: {
        updateJsonSpec: (update) => (spec) =>
          update({ ...spec, servers: [{ url: new URL(".", location).href.slice(0, -1) }] }),
      },
    },
  },
};

/**
 * An example lists the parameters' values that it goes with, such as its model. Choosing an example
 * sets those parameters, and choosing a value brings up an example that goes with it.
 */
const examplesMatchParameters = {
  statePlugins: {
    spec: {
      wrapActions: {
        changeParamByIdentity: (change, system) => (pathMethod, parameter, value, isXml) => {
          change(pathMethod, parameter, value, isXml);
          chooseExample(system, pathMethod, parameter.get("name"), value ?? "");
        },
      },
    },
    oas3: {
      wrapActions: {
        setActiveExamplesMember: (choose, system) => (choice) => {
          choose(choice);
          if (choice.contextType !== BODY.contextType) return;
          const example = examplesOf(system, choice.pathMethod)[choice.name];
          setParameters(system, choice.pathMethod, example?.["x-goes-with"] ?? {});
        },
      },
    },
  },
};

function examplesOf({ specSelectors, oas3Selectors }, pathMethod) {
  const content = specSelectors.specJson().getIn(["paths", ...pathMethod, "requestBody", "content"]);
  const media = content?.get(oas3Selectors.requestContentType(...pathMethod)) ?? content?.first();
  return media?.get("examples")?.toJS() ?? {};
}

function chooseExample(system, pathMethod, parameter, value) {
  const { oas3Selectors, oas3Actions } = system;
  const examples = examplesOf(system, pathMethod);
  const names = Object.keys(examples);
  const suits = (name) => examples[name]?.["x-goes-with"]?.[parameter]?.includes(value);
  const shown = oas3Selectors.activeExamplesMember(...pathMethod, ...Object.values(BODY));
  const name = names.find(suits);
  // What the user has typed is never replaced.
  if (!name || suits(shown ?? names[0]) || oas3Selectors.hasUserEditedBody(...pathMethod)) return;
  const body = examples[name].value;
  const text = typeof body === "string" ? body : JSON.stringify(body, null, 2);
  oas3Actions.setActiveExamplesMember({ name, pathMethod, ...BODY });
  oas3Actions.setRequestBodyValue({ value: text, pathMethod });
}

function setParameters({ specSelectors, specActions }, pathMethod, goesWith) {
  const parameters = specSelectors.specJsonWithResolvedSubtrees().getIn(["paths", ...pathMethod, "parameters"]);
  for (const [name, values] of Object.entries(goesWith)) {
    const parameter = parameters.find((one) => one.get("name") === name);
    const value = specSelectors.parameterWithMetaByIdentity(pathMethod, parameter).get("value");
    if (!values.includes(value ?? "")) specActions.changeParamByIdentity(pathMethod, parameter, values[0]);
  }
}

/** A report, or any long answer, is offered as a file. */
const saveLongAnswers = {
  wrapComponents: {
    responseBody: (Body, { React }) => (props) => {
      const isPage = props.contentType?.includes("html");
      if (!isPage && !(props.content?.length > MOST_SHOWN)) return React.createElement(Body, props);
      const name = isPage ? "report.html" : "answer";
      const headers = { "content-disposition": `attachment; filename="${name}"` };
      return React.createElement(Body, { ...props, headers });
    },
  },
};

SwaggerUIBundle({
  url: "openapi.json",
  dom_id: "#swagger-ui",
  deepLinking: true,
  defaultModelsExpandDepth: 0,
  validatorUrl: null,
  plugins: [reloadWithKey, postBesidePage, examplesMatchParameters, saveLongAnswers],
  requestInterceptor(request) {
    if (request.loadSpec && key) request.headers["X-API-Key"] = key;
    return request;
  },
});
