FROM python:3.11-slim-bookworm

# XGBoost needs OpenMP.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/*

COPY . /opt/wardwatch
RUN pip install --no-cache-dir -c /opt/wardwatch/constraints.txt "/opt/wardwatch[kafka]" \
    && useradd --uid 10001 --create-home wardwatch \
    && install --directory --owner wardwatch --mode 700 /data

USER 10001
ENV WARDWATCH_DATA_DIR=/data
EXPOSE 8000
CMD ["wardwatch", "serve", "--host", "0.0.0.0"]
