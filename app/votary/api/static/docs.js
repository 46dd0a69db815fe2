// Starts Swagger UI on /docs.

const MOST_SHOWN = 200_000; // Characters. Highlighting a megabyte freezes the tab for a minute.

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

/** Each model has columns of its own, so choosing one also chooses its example. */
const exampleFollowsModel = {
  statePlugins: {
    spec: {
      wrapActions: {
        changeParamByIdentity: (change, system) => (pathMethod, parameter, name, isXml) => {
          change(pathMethod, parameter, name, isXml);
          if (parameter.get("name") === "model") chooseExample(system, pathMethod, name);
        },
      },
    },
  },
};

function chooseExample({ specSelectors, oas3Selectors, oas3Actions }, pathMethod, name) {
  const type = oas3Selectors.requestContentType(...pathMethod);
  const path = ["paths", ...pathMethod, "requestBody", "content", type, "examples", name, "value"];
  const example = specSelectors.specJson().getIn(path);
  const context = { contextType: "requestBody", contextName: "requestBody" };
  const shown = oas3Selectors.activeExamplesMember(...pathMethod, ...Object.values(context));
  if (!example || name === shown) return;
  const value = typeof example === "string" ? example : JSON.stringify(example, null, 2);
  oas3Actions.setActiveExamplesMember({ name, pathMethod, ...context });
  oas3Actions.setRequestBodyValue({ value, pathMethod });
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
  plugins: [reloadWithKey, postBesidePage, exampleFollowsModel, saveLongAnswers],
  requestInterceptor(request) {
    if (request.loadSpec && key) request.headers["X-API-Key"] = key;
    return request;
  },
});
