# In a clone:  npm pack && docker build -f examples/Dockerfile -t kakehi .
# Then:        docker run -v kakehi:/data -e KAKEHI_TOKEN -p 127.0.0.1:7070:7070 kakehi
# The volume holds kakehi.yaml and the spool. Without one, set `spool: s3://…`.
FROM node:lts-slim
COPY kakehi-*.tgz /tmp/
RUN npm install --global /tmp/kakehi-*.tgz && install -d -o node /data
USER node
WORKDIR /data
EXPOSE 7070
HEALTHCHECK CMD ["node", "-e", "fetch('http://127.0.0.1:7070/healthz').then((answer) => process.exit(answer.ok ? 0 : 1))"]
ENTRYPOINT ["kakehi"]
CMD ["serve", "--host", "0.0.0.0", "--log-format", "json"]
