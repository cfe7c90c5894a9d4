"""A stand-in AWS account that knows CloudFormation's resource types, and nothing of what our stacks hold."""

ACCOUNT = "123456789012"
REGION = "us-east-1"


def arn(service, resource):
    return f"arn:aws:{service}:{'' if service == 'iam' else REGION}:{ACCOUNT}:{resource}"
