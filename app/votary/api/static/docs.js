// Starts Swagger UI on /docs.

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

SwaggerUIBundle({
  url: "openapi.json",
  dom_id: "#swagger-ui",
  deepLinking: true,
  defaultModelsExpandDepth: 0,
  validatorUrl: null,
  plugins: [reloadWithKey, postBesidePage],
  requestInterceptor(request) {
    if (request.loadSpec && key) request.headers["X-API-Key"] = key;
    return request;
  },
});
