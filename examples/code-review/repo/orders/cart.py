import billing.invoice


def discount(items):
    return 5 if billing.invoice.total(items) > 100 else 0
