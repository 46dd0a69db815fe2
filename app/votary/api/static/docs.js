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

SwaggerUIBundle({
  url: "openapi.json",
  dom_id: "#swagger-ui",
  deepLinking: true,
  defaultModelsExpandDepth: 0,
  validatorUrl: null,
  plugins: [reloadWithKey],
  requestInterceptor(request) {
    if (request.loadSpec && key) request.headers["X-API-Key"] = key;
    return request;
  },
});
