from prometheus_client.parser import text_string_to_metric_families


def scrape(http):
    return parse(http.get("/metrics").text)


def parse(text):
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]


def total(samples, name, **labels):
    return sum(
        sample.value
        for sample in samples
        if sample.name == f"votary_{name}" and labels.items() <= sample.labels.items()
    )
