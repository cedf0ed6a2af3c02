# From the repository's root, after `mvn package -DskipTests`:
#
#   docker build -t ps-node -f config/docker/Dockerfile .
FROM eclipse-temurin:21-jre-noble

# A new volume takes the owner of the folder that it is mounted on.
RUN install -d -o 7355 -g 7355 /var/lib/ps-node/checkpoints \
 && install -d -o 7355 -g 7355 -m 700 /var/lib/ps-node/data
COPY launcher/target/ps-node.jar /opt/ps-node/ps-node.jar

USER 7355:7355
WORKDIR /var/lib/ps-node
# Give each node, a scheduler too, a named volume here. An unnamed one is left behind with its container.
ENV PSNODE_DATA_DIR=/var/lib/ps-node/data
VOLUME /var/lib/ps-node/data
# Rows, HTTP, membership.
EXPOSE 7355 8355 17355

# No shell in between, so that SIGTERM reaches the node and it hands its roles over and syncs its log.
ENTRYPOINT ["java", "-jar", "/opt/ps-node/ps-node.jar"]
