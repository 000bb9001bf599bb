"""The benchmark's Django service: it asks an upstream for the stock, and prices an order."""

import os

import requests
from django.core.wsgi import get_wsgi_application
from django.http import HttpRequest, JsonResponse
from django.urls import path

session = requests.Session()


def order(request: HttpRequest) -> JsonResponse:
    """The upstream answers after ms milliseconds."""
    stock = session.get(os.environ["PEER_URL"], params={"ms": int(request.GET.get("ms", "0"))})
    stock.raise_for_status()
    items = [{"sku": f"sku-{i}", "quantity": 1 + i % 3, "cents": 199 + 50 * i} for i in range(20)]
    total = sum(item["quantity"] * item["cents"] for item in items)
    return JsonResponse({"stock": stock.text, "items": items, "total": total})


urlpatterns = [path("work", order)]
application = get_wsgi_application()
